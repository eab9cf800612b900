TORCH_LIBRARY_FRAGMENT(aten, m) {
${aten_schema_registrations}
}
${schema_registrations}
