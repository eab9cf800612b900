${ops_headers}
${dispatch_anonymous_definitions}
${static_init_dispatch_registrations}
${dispatch_namespaced_definitions}
