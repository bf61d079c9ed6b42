package incremental

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/changelog"
)

func TestBreach(t *testing.T) {
	const origin, promoted = "1/00000001/5", "1/00000002/5"
	last := changelog.Transaction{Commit: 100, Micros: 7, XID: 9}
	h := history{Origin: origin, Started: 1, Witness: witness{last, 200}, Abandoned: 150}
	holding := func(from, to uint64, all ...changelog.Transaction) changelog.Record {
		record := changelog.Record{Origin: origin, From: from, To: to}
		for _, tx := range all {
			record.Frames = changelog.AppendFrame(record.Frames, changelog.AppendBegin(nil, tx))
		}
		return record
	}
	beat := func(origin string, at uint64, b changelog.Heartbeat) changelog.Record {
		return changelog.Record{Origin: origin, From: at, To: at, Frames: b.Frames()}
	}
	for name, record := range map[string]changelog.Record{
		"a replay":                holding(50, 250, changelog.Transaction{Commit: 60}, last, changelog.Transaction{Commit: 200}),
		"a replay's start":        holding(50, 100),
		"a restart":               beat(origin, 160, changelog.Heartbeat{Started: 2}),
		"a failover slot":         beat(promoted, 160, changelog.Heartbeat{Started: 2, Synced: true}),
		"the slot's first, again": beat(origin, 50, changelog.Heartbeat{Started: 1, Created: true}),
	} {
		require.Empty(t, h.breach(record, 200), name)
	}
	for name, record := range map[string]changelog.Record{
		"the last is missing":       holding(50, 120),
		"the last is another":       holding(50, 120, changelog.Transaction{Commit: 100, Micros: 8, XID: 9}),
		"one follows the last":      holding(120, 250, changelog.Transaction{Commit: 199}),
		"a gap":                     holding(201, 250),
		"a new slot behind us":      beat(origin, 160, changelog.Heartbeat{Started: 2, Created: true}),
		"an abandoned history's":    beat(origin, 140, changelog.Heartbeat{Started: 2}),
		"a promotion, and no proof": beat(promoted, 160, changelog.Heartbeat{Started: 2}),
	} {
		require.NotEmpty(t, h.breach(record, 200), name)
	}
}
