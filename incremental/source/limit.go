package source

// LimitRows makes a larger row an error before it takes any memory, until lift is called.
func (r *Reader) LimitRows(bytes int) (lift func()) {
	frontend := r.tx.Conn().PgConn().Frontend()
	frontend.SetMaxBodyLen(bytes)
	return func() { frontend.SetMaxBodyLen(0) }
}
