package incremental

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"

	"accelproxy/incremental/capture"
	"accelproxy/incremental/source"
	"accelproxy/internal/statefile"
)

// publish brings the source in line with the wanted tables of a listing, and reports whether it changed anything.
func (u *upstream) publish(ctx context.Context, c *capture.Capture, entries []source.Entry, wanted func(source.Entry) bool) (bool, error) {
	changed, err := c.Reconcile(ctx, entries, wanted)
	if !u.AssignIdentity || !c.Status().Streaming || err != nil {
		return changed, err
	}
	assigned, err := u.assignIdentities(ctx, entries, wanted)
	return changed || assigned, err
}

// assignIdentities gives tables without an identity their best. One that we gave FULL moves on to a key when it gets
// one. Anyone else's FULL stays, since another reader of the log may need it.
func (u *upstream) assignIdentities(ctx context.Context, entries []source.Entry, wanted func(source.Entry) bool) (changed bool, err error) {
	path := filepath.Join(u.DataDir, "full-identities.json")
	saved, err := statefile.Load[map[uint32]bool](path)
	if err != nil {
		return false, err
	}
	full := map[uint32]bool{}
	var due []source.Entry
	for _, e := range entries {
		if saved[e.OID] {
			full[e.OID] = true
		}
		if wanted(e) && e.Identity != "" && (e.Obstacle == source.NoIdentity || saved[e.OID] && e.Identity != "FULL") {
			due = append(due, e)
		}
	}
	// A restore adds the keys last.
	if len(due) > 0 && u.db.Restoring(ctx) != nil {
		return false, nil
	}
	for _, e := range due {
		identity, failure := u.db.AssignIdentity(ctx, e.OID)
		if source.HasCode(failure, source.LockNotAvailable) {
			continue
		} else if failure != nil {
			err = fmt.Errorf("cannot give %s a replica identity; `accelproxy doctor` prints what is missing: %w", e.Names[0], failure)
			continue
		}
		if delete(full, e.OID); identity == "FULL" {
			full[e.OID] = true
		}
		if identity != "" {
			changed = true
			u.logger.Info("assigned a replica identity", "table", e.Names[0].String(), "identity", identity)
		}
	}
	if !maps.Equal(saved, full) {
		err = errors.Join(err, statefile.Save(path, full))
	}
	return changed, err
}
