- id: argwall-audit
  name: argwall audit
  description: Finds where a caller's value can become an option, shell syntax, code or a program.
  entry: argwall audit .
  language: system
  pass_filenames: false
  types_or: [python, javascript, jsx, ts, tsx, go, rust]
