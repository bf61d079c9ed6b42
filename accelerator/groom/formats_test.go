package groom

import (
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/incremental/source"
)

func TestVersion1Opens(t *testing.T) {
	rules, err := loadRules("testdata/version1/organizing-keys.json")
	require.NoError(t, err)
	require.Len(t, rules, 1)
	require.True(t, rules[0].tables.Table(source.Entry{Names: []source.Name{{"public", "people"}}}))
	require.Equal(t, "born,id", rules[0].Columns)
}
