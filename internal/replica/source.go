package replica

import "fmt"

// Source is what a copy follows. Two that differ may hold different rows under the same OIDs.
type Source struct {
	// System is the server's system identifier, and Database an OID.
	System, Database string
}

func (s Source) String() string {
	return fmt.Sprintf("the database with OID %s of system %s", s.Database, s.System)
}
