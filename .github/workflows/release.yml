# A version tag becomes a release: two images, a commit that pins them by digest, and a wheel. See docs/releasing.md.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

concurrency:
  group: release

jobs:
  test:
    name: Test
    uses: ./.github/workflows/tests.yml
    permissions:
      contents: read # the commit

  release:
    name: Release
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: release
    permissions:
      contents: write # the tag and the release
      packages: write # the images
    env:
      REGISTRY: ${{ vars.REGISTRY || 'ghcr.io' }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false

      - name: Check that the tag names the package's version
        run: |
          version=$(PYTHONPATH=bot python3 -Bc 'import codegen_diff; print(codegen_diff.__version__)')
          [ "$GITHUB_REF" = "refs/tags/v$version" ] ||
            { echo "::error::The package's version is $version. Set __version__, commit, and tag again."; exit 1; }
          echo "TAG=v$version" >>"$GITHUB_ENV"

      - name: Push the images, and pin them in a commit
        env:
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
          ACCOUNT: ${{ vars.REGISTRY_USER || github.actor }}
        run: |
          export DOCKER_CONFIG=$RUNNER_TEMP/docker
          docker login --username "$ACCOUNT" --password-stdin "$REGISTRY" <<<"$PASSWORD"
          pins=()
          for role in publish compare; do
            image=$REGISTRY/${GITHUB_REPOSITORY,,}/$role
            docker build --target "$role" --tag "$image:$TAG" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
            # The engine's own digests of an image need not be the registry's.
            digest=$(docker push "$image:$TAG" | sed -n 's/.*: digest: \(sha256:[0-9a-f]*\).*/\1/p')
            docker pull --quiet "$image@$digest"
            pins+=("$role=$image@$digest")
          done
          rm -r "$DOCKER_CONFIG"
          python3 -B action/release.py "${pins[@]}"
          git add action/images.json
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --quiet --message "Pin the images of $TAG"

      - name: Build the wheel
        run: |
          echo "$GITHUB_REPOSITORY@$(git rev-parse HEAD)" >bot/codegen_diff/action.txt # for `init`
          python3 -m venv "$RUNNER_TEMP/build"
          "$RUNNER_TEMP/build/bin/pip" wheel --quiet --no-deps --wheel-dir dist .

      - name: Move the tag to that commit, and publish the release
        env:
          TOKEN: ${{ github.token }}
        run: |
          header="AUTHORIZATION: basic $(printf 'x-access-token:%s' "$TOKEN" | base64 --wrap=0)" \
            git --config-env=http.extraheader=header push --force origin "HEAD:refs/tags/$TAG"
          api() { curl --fail-with-body --silent --show-error --header "Authorization: token $TOKEN" "$@"; }
          # It starts as a draft, since a published release may be immutable.
          release=$(api --json "{\"tag_name\": \"$TAG\", \"name\": \"$TAG\", \"draft\": true}" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/releases")
          wheel=$(basename dist/*.whl)
          api --header 'Content-Type: application/octet-stream' --data-binary "@dist/$wheel" \
            "$(jq -er '.upload_url | sub("[{].*"; "")' <<<"$release")?name=$wheel" >/dev/null
          api --request PATCH --json '{"draft": false}' "$(jq -er .url <<<"$release")" >/dev/null
