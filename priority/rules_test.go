package priority

import (
	"net/netip"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/stretchr/testify/require"
)

func parseRules(text string) (Rules, error) {
	var file struct{ Rule Rules }
	if _, err := toml.Decode(text, &file); err != nil {
		return nil, err
	}
	return file.Rule, file.Rule.Validate()
}

func TestLevels(t *testing.T) {
	for text, want := range map[string]Level{
		" System ": Critical, "1": Critical, "2": Critical, "3": High, "4": Normal, "": Normal, "5": Low, "discretionary": Low,
	} {
		importance, err := ParseImportance(text)
		require.NoError(t, err)
		require.Equal(t, want, importance.Level(), text)
	}
}

func TestRules(t *testing.T) {
	rules, err := parseRules(`rule = [
		{role = "board", database = "sales", importance = 2},
		{application_name = "etl*", importance = "discretionary", max_importance = 3},
		{address = "10.1.0.0/16", importance = "3"},
		{address = "::1", importance = 5}]`)
	require.NoError(t, err)
	for _, c := range []struct{ role, database, application, address, asked, want string }{
		{"board", "sales", "etl", "10.1.0.1", "", "2"},
		{"board", "sales", "", "10.1.0.1", "system", "2"},
		{"board", "sales", "", "10.1.0.1", "5", "5"},
		{"board", "other", "etl/nightly", "10.1.0.1", "", "discretionary"},
		{"ann", "sales", "etl", "10.1.0.1", "1", "3"},
		{"ann", "sales", "", "::ffff:10.1.2.3", "", "3"},
		{"ann", "sales", "", "::1", "", "5"},
		{"ann", "sales", "", "10.2.0.1", "1", "4"},
	} {
		asked, err := ParseImportance(c.asked)
		require.NoError(t, err)
		require.Equal(t, c.want, rules.For(c.role, c.database, c.application, netip.MustParseAddr(c.address)).Clamp(asked).String(), c)
	}
	require.Equal(t, Class{DefaultImportance, System}, Rules{}.For("ann", "sales", "", netip.Addr{}))
}

func TestBadRules(t *testing.T) {
	for rule, message := range map[string]string{
		`role = "a"`:                           "needs an importance",
		`importance = 6`:                       "must be one of",
		`importance = 1, max_importance = 3`:   "less important",
		`importance = 1, address = "10.0.0/8"`: "must be an IP address",
		`importance = 1, role = "[a"`:          "syntax error in pattern",
	} {
		_, err := parseRules("rule = [{" + rule + "}]")
		require.ErrorContains(t, err, message)
	}
}
