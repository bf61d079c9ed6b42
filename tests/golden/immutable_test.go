package golden

import (
	"fmt"
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/eligibility/tree"
	"accelproxy/internal/replica"
	"accelproxy/offload/summary"
)

// Under the race detector this also finds a write that leaves the same value.
func TestTreesAreShared(t *testing.T) {
	r := replaying(t)
	for _, q := range readQueries(t) {
		bound, err := r.bind(q)
		if err != nil {
			continue
		}
		twin, _ := r.bind(q)
		printed := func(query *tree.Query) string { return fmt.Sprint(r.print(q, query)) }
		want := printed(twin.Clone())
		require.True(t, reflect.DeepEqual(twin, twin.Clone()), "%s: the clone differs", q.Name)
		var printers sync.WaitGroup
		for range 4 {
			printers.Go(func() {
				printed(bound.OfSize(tree.Bulky))
				printed(bound.WithRows(map[*tree.Table]string{bound.Tables[0]: "[]"}))
				_, _ = summary.Define(bound, r.pinned(bound), r.source(q))
				_, _ = summary.Recipes(bound, replica.Pinned{}, r.source(q))
				bound.Filters()
				assert.Equal(t, want, printed(bound), q.Name)
			})
		}
		printers.Wait()
		require.True(t, reflect.DeepEqual(twin, bound), "%s: the tree has changed", q.Name)
		if q.Note == "summary" {
			require.NoError(t, r.define(q, bound))
		}
	}
}
