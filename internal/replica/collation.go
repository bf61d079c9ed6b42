package replica

// ServerSQL tells a database on a running server from any other, and from itself after a restart, when the server
// may have loaded other libraries.
const ServerSQL = `pg_catalog.concat(pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex'),
  (SELECT d.oid FROM pg_catalog.pg_database d WHERE d.datname OPERATOR(pg_catalog.=) pg_catalog.current_database()))`

// Proof says that a node has one of the source's collations. Spec is what its collated_ functions and
// collation.Open take, and Digest is the result of the self-test on both.
type Proof struct{ Spec, Digest string }
