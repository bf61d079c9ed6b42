package tree

// RowSecurity is how a table's policies bind one role's SELECT.
type RowSecurity struct {
	Applies bool
	// Off is row_security = off, under which PostgreSQL raises an error where policies apply.
	Off bool
	// A row must pass one of Permissive and all of Restrictive. They are conditions as PostgreSQL prints them.
	Permissive, Restrictive []string
}

// Body is the rest of a user's Function.
type Body struct {
	Language, Source string
	// Parsed marks a body of SQL's standard form. Source is then as PostgreSQL prints it, with its names resolved.
	Parsed bool
	Strict bool
	// Definer is the owner of a SECURITY DEFINER function.
	Definer *Role
	// Settings are its SET clauses, as name=value.
	Settings []string
	// SessionPath is the session's search_path. It is given with a Definer, for whom it may mean other schemas.
	SessionPath string
	// Defaults are those of its last parameters, as PostgreSQL prints them.
	Defaults []string
	// Callable says whether the session's role may call it by its name.
	Callable bool
}

// Role is a row of pg_roles.
type Role struct {
	OID  uint32
	Name string
}
