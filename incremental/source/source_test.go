package source_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/source"
)

func TestPatterns(t *testing.T) {
	entry := source.Entry{Names: []source.Name{{"Sales", `a.b,"c"`}, {"public", "orders"}}}
	for text, matches := range map[string]bool{
		"*.*": true, " other.x , SALES.* ,": true, "public.ord*": true, `"Sales"."a.b,""c"""`: true, `sales."a."*`: true,
		`"sales".*`: false, `public."*"`: false, "public.order": false, "public.ord_rs": false, "": false,
	} {
		patterns, err := source.ParsePatterns([]string{text}, source.TableParts)
		require.NoError(t, err)
		require.Equal(t, matches, patterns.Table(entry), text)
	}
	for _, text := range []string{"orders", "a.b.c", "a.", `a."b`} {
		_, err := source.ParsePatterns([]string{text}, source.TableParts)
		require.ErrorContains(t, err, "is not a schema.table pattern", text)
	}
}

func TestSnapshotAcrossWraparound(t *testing.T) {
	s := source.Snapshot{Next: 1<<32 + 10, Running: []uint64{1<<32 - 2, 1<<32 + 5}}
	for xid, seen := range map[uint32]bool{1<<32 - 3: true, 1<<32 - 2: false, 4: true, 5: false, 9: true, 10: false, 11: false} {
		require.Equal(t, seen, s.Sees(xid), xid)
	}
}

func TestRecordEnd(t *testing.T) {
	const page, segment = 8192, 16 << 20
	m := source.Moment{Page: page, Segment: segment}
	for insert, end := range map[uint64]uint64{segment + 40: segment, page + 24: page, page + 40: page + 40, page + 32: page + 32} {
		require.Equal(t, end, m.RecordEnd(insert))
	}
}
