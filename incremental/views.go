package incremental

import (
	"context"
	"slices"

	"accelproxy/internal/replica"
)

// checkViews refuses a materialized view that has been refreshed since the query saw it, if the query reads other
// tables too: those may already hold the commit of the refresh. It comes after they have been brought up to date.
func (p *pin) checkViews(ctx context.Context) error {
	var oids []uint32
	var wanted []string
	p.mu.Lock()
	for i, t := range p.tables {
		if t.entry.Materialized {
			oids, wanted = append(oids, t.oid), append(wanted, p.wanted[i].Fingerprint)
		}
	}
	p.mu.Unlock()
	if oids == nil || len(p.tables) == 1 {
		return nil
	}
	_, present, err := p.db.Fingerprints(ctx, oids)
	if err != nil {
		return &replica.Refusal{Cause: replica.Behind, Detail: "cannot check a materialized view: " + err.Error()}
	} else if !slices.Equal(present, wanted) {
		return &replica.Refusal{Cause: replica.Altered, Detail: "a materialized view has just been refreshed"}
	}
	return nil
}
