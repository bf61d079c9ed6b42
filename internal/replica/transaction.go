package replica

// Transaction asks for the tables exactly as a snapshot on the source sees them. The request's Fence must have been
// read after the snapshot, and its MaxAge and Export do not count. No summary is offered, and a Table may be a view.
type Transaction struct {
	// Session names the client's connection, for whose later queries the node keeps the snapshot. Zero keeps nothing.
	// A session's pin waits until its previous one is closed.
	Session uint64
	// Snapshot is pg_current_snapshot() as text.
	Snapshot string
	// Catalog, if set, must still hold on the source.
	Catalog *Stamp
}
