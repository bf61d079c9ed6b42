package summary

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/statefile"
)

func idleKeeper(t *testing.T) *Keeper {
	return &Keeper{Config: Config{DataDir: t.TempDir(), Logger: slog.Default()}, window: time.Now()}
}

func (k *Keeper) wish(name string, queries int64) {
	k.notes.add([]replica.SummaryNote{{Definition: replica.Definition{Name: name, SQL: "SELECT"}, Queries: queries}})
	k.review()
}

func (k *Keeper) saved(t *testing.T) (names []string) {
	definitions, err := statefile.Load[[]replica.Definition](k.path())
	require.NoError(t, err)
	for _, d := range definitions {
		names = append(names, d.Name)
	}
	return names
}

func TestOnlyWhatRecursIsMade(t *testing.T) {
	k := idleKeeper(t)
	k.wish("auto_a", recurrences-1)
	k.wish("named", recurrences)
	require.Empty(t, k.saved(t))
	k.wish("auto_a", 1)
	k.wish("auto_a", recurrences)
	require.Equal(t, []string{"auto_a"}, k.saved(t))
}

func TestIdleOnesGiveWay(t *testing.T) {
	k := idleKeeper(t)
	for i := range mostAutomatic {
		k.wish(fmt.Sprint("auto_", i), recurrences)
	}
	k.wish("auto_new", recurrences)
	require.NotContains(t, k.saved(t), "auto_new")

	k.entries[3].since, k.entries[4].since = time.Now().Add(-2*idleLife), time.Now().Add(-2*displaceAfter)
	k.notes.add([]replica.SummaryNote{{Definition: replica.Definition{Name: "auto_3"}, Queries: 1}})
	k.wish("auto_new", recurrences)
	require.Subset(t, k.saved(t), []string{"auto_new", "auto_3"})
	require.NotContains(t, k.saved(t), "auto_4")

	k.entries[0].since = time.Now().Add(-2 * idleLife)
	k.expire()
	require.Len(t, k.saved(t), mostAutomatic-1)
	require.NotContains(t, k.saved(t), "auto_0")
}

func TestTimeBudgetEndsTheLeastUseful(t *testing.T) {
	k := idleKeeper(t)
	for _, name := range []string{"named", "auto_unused", "auto_used"} {
		e := newEntry(replica.Definition{Name: name})
		e.recent, k.entries = 4*time.Second, append(k.entries, e)
	}
	k.notes.add([]replica.SummaryNote{{Definition: replica.Definition{Name: "auto_used"}, Queries: 100}})
	k.limitTime(6 * time.Second)
	k.wish("auto_unused", recurrences)
	require.Equal(t, []string{"named", "auto_used"}, k.saved(t))
	require.Equal(t, replica.SummaryRetired, k.shown[1].State)
}

func TestSpaceIsShared(t *testing.T) {
	k, next := idleKeeper(t), newEntry(replica.Definition{Name: "auto_next"})
	require.EqualValues(t, 20_000, k.room(next, 1, 1_000_000))
	for name, groups := range map[string]int64{"named": 1_000_000, "auto_a": 45_000, "auto_b": 50_000} {
		k.entries = append(k.entries, &entry{Definition: replica.Definition{Name: name}, parts: map[uint32]*part{1: {groups: groups}}})
	}
	require.EqualValues(t, 5_000, k.room(next, 1, 1_000_000))
}
