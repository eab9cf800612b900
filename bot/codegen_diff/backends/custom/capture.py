from collections.abc import Mapping

from codegen_diff.errors import FixtureError
from codegen_diff.harness import calls
from codegen_diff.harness.subject import Subject
from codegen_diff.records.captures import Capture, Source


def capture(subject: Subject) -> Capture:
    sources = []
    with subject.program() as program:
        for call, result in enumerate(calls.run(program.callable, program, train=False), 1):
            is_text = isinstance(result, Mapping) and all(isinstance(part, str) for part in (*result, *result.values()))
            if not is_text:
                raise FixtureError(
                    f"With the custom backend, the callable must return a dict of names to source text, "
                    f"not {result!r:.80}."
                )
            prefix = f"call{call}/" if len(program.calls) > 1 else ""
            sources += [Source(prefix + name, "text", text, title=prefix + name) for name, text in result.items()]
    return Capture(sources)
