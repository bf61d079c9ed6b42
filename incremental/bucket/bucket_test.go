package bucket

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/changelog"
)

func TestUnappliedBucketKeepsToItsMemory(t *testing.T) {
	const budget, commits = 256 << 10, 100_000
	space, relation, all := NewSpace(t.TempDir(), budget), new(changelog.Relation), func(uint32) bool { return true }
	b := New(space)
	defer b.Close()
	for commit := uint64(1); commit <= commits; commit++ {
		require.NoError(t, b.Add(changelog.Transaction{Commit: commit, XID: uint32(commit)}, 0, relation, []byte("Ichange")))
		if b.Fragmented() {
			b.Compact(commit, all)
		}
	}
	require.NoError(t, b.Add(changelog.Transaction{Commit: commits + 1}, 0, relation, make([]byte, 4*budget)))
	require.Less(t, len(b.parts), 2*manyParts)
	require.Less(t, space.memory.Load(), int64(budget+2*chunkBytes))
	oldest, _ := b.Oldest()
	require.EqualValues(t, 1, oldest.Commit)
	require.EqualValues(t, commits, b.Cut(commits+1, func(xid uint32) bool { return xid != commits }).Next)
}
