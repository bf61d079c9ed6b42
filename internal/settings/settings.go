// Package settings reads the accel.* settings. PostgreSQL keeps their scope, but accepts any text for them
// and resets them to the empty string, which therefore means the default.
package settings

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Mode says which queries go to the accelerator, and what happens when it fails.
type Mode int8

// The modes.
const (
	None Mode = iota
	Enable
	EnableWithFailback
	Eligible
	All
)

var (
	modes       = []string{"none", "enable", "enable with failback", "eligible", "all"}
	importances = []string{"system", "1", "2", "3", "4", "5", "discretionary"}
)

func (m Mode) String() string { return modes[m] }

// The settings' names.
const (
	ModeName        = "accel.mode"
	RefreshAgeName  = "accel.refresh_age"
	WaitForDataName = "accel.wait_for_data"
	MinCostName     = "accel.min_cost"
	HeadStartName   = "accel.head_start"
	ImportanceName  = "accel.importance"
	AcceleratorName = "accel.accelerator"
	// LastRouteName can only be shown.
	LastRouteName = "accel.last_route"
)

// Names lists the settings in the order in which Parse takes their values.
var Names = [...]string{ModeName, RefreshAgeName, WaitForDataName, MinCostName, HeadStartName, ImportanceName, AcceleratorName}

// Raw holds what current_setting gives for each of Names.
type Raw [len(Names)]string

// Defaults holds what SHOW gives for a setting that is not set.
var Defaults = Raw{EnableWithFailback.String(), "0", "auto", "auto", "auto", "4", ""}

// The values that are no quantity.
const (
	// AnyAge is the RefreshAge that accepts any copy.
	AnyAge time.Duration = math.MaxInt64
	// AutoWait is the WaitForData that waits only while waiting pays.
	AutoWait time.Duration = -1
	// AutoCost is the MinCost that leaves the threshold to the benefit test.
	AutoCost float64 = -1
	// AutoHeadStart is the HeadStart that the benefit test chooses, and NoRace the one that never ends.
	AutoHeadStart, NoRace float64 = -1, -2
)

const maxWait = time.Hour

// Settings are one session's choices.
type Settings struct {
	Mode        Mode
	RefreshAge  time.Duration
	WaitForData time.Duration
	MinCost     float64
	// HeadStart is the share of the source's likely time after which the source runs a query too.
	HeadStart float64
	// Importance is system, 1 to 5 or discretionary; "" leaves it to the connection's rule.
	Importance  string
	Accelerator string
}

// Default is what holds when nothing is set.
func Default() Settings {
	return Settings{Mode: EnableWithFailback, WaitForData: AutoWait, MinCost: AutoCost, HeadStart: AutoHeadStart}
}

// Races reports whether the source may run a query beside the accelerator. By default it does not for a user who has
// said which queries to accelerate, or how long to wait.
func (s Settings) Races() bool {
	return s.HeadStart >= 0 || s.HeadStart == AutoHeadStart && s.MinCost == AutoCost && s.WaitForData == AutoWait
}

// Invalid is a value that a setting cannot take.
type Invalid struct{ Name, Value, Good string }

func (e *Invalid) Error() string {
	return fmt.Sprintf("invalid value for parameter %q: %q; use %s", e.Name, e.Value, e.Good)
}

// Parse reads all the settings. Its error is an *Invalid.
func Parse(raw Raw) (Settings, error) {
	s := Default()
	for i, value := range raw {
		if err := s.Set(Names[i], value); err != nil {
			return s, err
		}
	}
	return s, nil
}

// Set reads one setting. The empty value changes nothing.
func (s *Settings) Set(name, value string) error {
	if value == "" && slices.Contains(Names[:], name) {
		return nil
	}
	text := strings.ToLower(strings.Join(strings.Fields(value), " "))
	next, ok, good := *s, true, ""
	switch name {
	case ModeName:
		next.Mode = Mode(slices.Index(modes, strings.ReplaceAll(text, "_", " ")))
		ok, good = next.Mode >= 0, "one of: "+strings.Join(modes, ", ")
	case RefreshAgeName:
		next.RefreshAge, ok = refreshAge(text)
		good = "0, any, a time such as '30s' or '5min', or Db2's yyyymmddhhmmss"
	case WaitForDataName:
		next.WaitForData, ok = waitForData(text)
		good = "auto, seconds from 0 to 3600, or a time such as '500ms'"
	case MinCostName:
		next.MinCost, ok = minCost(text)
		good = "auto, or a planner cost of 0 or more"
	case HeadStartName:
		next.HeadStart, ok = headStart(text)
		good = "auto, off, or a percentage from '0%' to '1000%'"
	case ImportanceName:
		next.Importance = text
		ok, good = slices.Contains(importances, text), "one of: "+strings.Join(importances, ", ")
	case AcceleratorName:
		next.Accelerator = strings.TrimSpace(value)
	default:
		return fmt.Errorf("%q cannot be set; the settings are %s", name, strings.Join(Names[:], ", "))
	}
	if !ok {
		return &Invalid{name, value, good}
	}
	*s = next
	return nil
}

func minCost(text string) (float64, bool) {
	if text == "auto" {
		return AutoCost, true
	}
	return quantity(text)
}

func headStart(text string) (float64, bool) {
	switch text {
	case "auto":
		return AutoHeadStart, true
	case "off":
		return NoRace, true
	}
	const mostPercent = 1000
	percent, ok := quantity(strings.TrimRight(text, " %"))
	return percent / 100, ok && percent <= mostPercent
}

func quantity(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && n >= 0 && !math.IsInf(n, 0)
}
