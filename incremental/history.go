package incremental

import (
	"accelproxy/incremental/changelog"
	"accelproxy/incremental/source"
)

// A source that is put back to a disk snapshot keeps its identity and its slot, and then writes other commits at
// positions that we have passed. But its slot goes back too, so the log is sent again from before the fork, and can
// be compared with what we saw there.

// witness says that Last is the last transaction in the log before Until. Two histories never share a
// transaction's position, id and microsecond after their fork. Each first copy or migration is followed by a commit
// of ours, so that the witness covers rows which the log never held.
type witness struct {
	Last  changelog.Transaction
	Until uint64
}

// later combines two witnesses of one history.
func (w witness) later(other witness) witness {
	if other.Last.Commit > w.Last.Commit {
		w.Last = other.Last
	}
	return witness{w.Last, max(w.Until, other.Until)}
}

// denies reports that a record is from another history.
func (w witness) denies(record changelog.Record) bool {
	last := w.Last.Commit
	if last == 0 || record.From >= w.Until {
		return false
	}
	missing := record.From <= last && last < record.To
	for message, rest, err := changelog.CutFrame(record.Frames); err == nil; message, rest, err = changelog.CutFrame(rest) {
		if message[0] != changelog.KindBegin {
			continue
		}
		if tx, _ := changelog.ParseBegin(message); tx == w.Last {
			missing = false
		} else if last <= tx.Commit && tx.Commit < w.Until {
			return true
		}
	}
	return missing
}

// history is what we know of the source's past.
type history struct {
	Origin string
	// Started is when the server started, by the last heartbeat.
	Started int64
	Witness witness
	// Abandoned is the end of the longest history that we have left. A slot before it may be that history's.
	Abandoned uint64
}

// breach says why a record cannot follow a position in this history; "" if it can.
func (h history) breach(record changelog.Record, position uint64) string {
	beat := record.Heartbeat()
	// A slot that has passed the witness vouches for the history itself, if it is the one that we moved there.
	passed := record.From > h.Witness.Last.Commit
	switch {
	case source.Identity(record.Origin) != source.Identity(h.Origin):
		return "the source is another server or database"
	case record.Origin != h.Origin && !beat.Synced:
		return "the source has been promoted, and had no failover slot"
	case record.From > position:
		return "changes are missing from the log"
	case beat.Created && passed:
		return "the replication slot is new"
	case h.Witness.denies(record):
		return "the source has been put back to an earlier state"
	case beat.Started != 0 && beat.Started != h.Started && passed && record.From <= h.Abandoned:
		return "the source may have been put back to an earlier state again"
	}
	return ""
}
