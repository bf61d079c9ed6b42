package replica

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClockWord(t *testing.T) {
	for _, text := range []string{"now", " Today 10:00", "[yesterday,)", `{n\ow}`, `[to"mor"row,)`, `{"at": "\nnow"}`, `"\u006eow"`, `"{n\\ow}"`} {
		assert.Regexp(t, ClockWord, text)
	}
	for _, text := range []string{"2020-01-01", "unknown", "snow", "nowhere", `{"at": "caf\u00e9"}`} {
		assert.NotRegexp(t, ClockWord, text)
	}
}
