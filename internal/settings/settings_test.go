package settings

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEmptyAndShownDefaultsAgree(t *testing.T) {
	empty, err := Parse(Raw{})
	require.NoError(t, err)
	require.Equal(t, Default(), empty)
	shown, err := Parse(Defaults)
	require.NoError(t, err)
	empty.Importance = "4"
	require.Equal(t, empty, shown)
}

func TestParse(t *testing.T) {
	s, err := Parse(Raw{" ENABLE  with_Failback", "ANY", "2.5", "0", "12.5 %", "System", "East"})
	require.NoError(t, err)
	require.Equal(t, Settings{EnableWithFailback, AnyAge, 2500 * time.Millisecond, 0, 0.125, "system", "East"}, s)
}

func TestAChoiceOfTheUsersEndsRacesByDefault(t *testing.T) {
	for _, c := range []struct {
		wait, cost, head string
		races            bool
	}{{"", "", "", true}, {"5", "", "", false}, {"", "100", "auto", false}, {"5", "100", "0", true}, {"", "", "OFF", false}} {
		s, err := Parse(Raw{2: c.wait, 3: c.cost, 4: c.head})
		require.NoError(t, err)
		require.Equal(t, c.races, s.Races(), c)
	}
}

func TestRefreshAge(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "10705": time.Hour + 7*time.Minute + 5*time.Second, "1000000": day, "0.5": 500 * time.Millisecond,
		"99999999999999": AnyAge, "90s": 90 * time.Second, "1 Hour 30 min": 90 * time.Minute,
	} {
		var s Settings
		require.NoError(t, s.Set(RefreshAgeName, text))
		require.Equal(t, want, s.RefreshAge, text)
	}
}

func TestBadValuesListGoodOnes(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{ModeName, "on", "none, enable, enable with failback, eligible, all"},
		{RefreshAgeName, "-1", "any"}, {RefreshAgeName, "5 weeks", "5min"}, {RefreshAgeName, "1e20", "any"},
		{WaitForDataName, "3601", "0 to 3600"}, {WaitForDataName, " ", "auto"},
		{HeadStartName, "1001%", "off, or"}, {HeadStartName, "%", "off, or"}, {HeadStartName, "5ms", "off, or"},
		{MinCostName, "NaN", "0 or more"}, {MinCostName, "inf", "0 or more"},
		{ImportanceName, "6", "discretionary"}, {"accel.mod", "all", "accel.mode"},
	} {
		s := Default()
		require.ErrorContains(t, s.Set(c.name, c.value), c.want)
		require.Equal(t, Default(), s)
	}
}
