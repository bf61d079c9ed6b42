package replica

import (
	"regexp"
	"strings"
)

// ClockWord matches the texts that PostgreSQL may read as another date or time from one day to the next. An array or a
// range can have quotes and backslashes within such a word. JSON can have an escape before it, or spell it by codes.
var ClockWord = func() *regexp.Regexp {
	words := []string{"now", "today", "tomorrow", "yesterday"}
	for i, word := range words {
		words[i] = strings.Join(strings.Split(word, ""), `[\\"]*`)
	}
	return regexp.MustCompile(`(?i)(^|[^a-z]|\\[a-z])(` + strings.Join(words, "|") + `)($|[^a-z])|\\u00[0-7]`)
}()
