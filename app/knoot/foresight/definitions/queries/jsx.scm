; A tag in lower case is HTML's.
([(jsx_opening_element name: (identifier) @ignore)
  (jsx_self_closing_element name: (identifier) @ignore)]
  (#match? @ignore "^[a-z]"))
(jsx_closing_element name: [(identifier) @ignore (member_expression property: (_) @ignore)])
