package priority

import (
	"fmt"
	"slices"
	"strings"
)

// Importance ranks a connection's work, as z/OS WLM does. A greater value is more important.
// The zero value is "not given".
type Importance int8

// The ends of the range, and the default.
const (
	Discretionary     Importance = 1
	DefaultImportance Importance = 3
	System            Importance = 7
)

var importanceNames = []string{"", "discretionary", "5", "4", "3", "2", "1", "system"}

// ParseImportance reads system, 1 to 5 or discretionary. Empty text is "not given".
func ParseImportance(text string) (Importance, error) {
	i := slices.Index(importanceNames, strings.ToLower(strings.TrimSpace(text)))
	if i < 0 {
		return 0, fmt.Errorf("importance %q must be one of: system, 1, 2, 3, 4, 5, discretionary", text)
	}
	return Importance(i), nil
}

func (i Importance) String() string { return importanceNames[i] }

// UnmarshalText lets a configuration file name an importance.
func (i *Importance) UnmarshalText(text []byte) (err error) {
	*i, err = ParseImportance(string(text))
	return err
}

// Level is the priority at which the accelerator runs work of this importance.
func (i Importance) Level() Level {
	return [...]Level{Normal, Low, Low, Normal, High, Critical, Critical, Critical}[i]
}
