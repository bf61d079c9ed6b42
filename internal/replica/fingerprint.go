package replica

// FingerprintSQL is a text expression over the pg_class row aliased c. It changes with every catalog change
// that the stream does not announce. Any role can evaluate it, under any settings, with the same result.
const FingerprintSQL = `c.relfilenode::pg_catalog.text`
