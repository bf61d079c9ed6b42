package e2e

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// Login is the link to the console that the proxy has printed, with its token.
func (p *Proxy) Login(tb testing.TB) string {
	tb.Helper()
	found := regexp.MustCompile(`"login":"([^"]+)"`).FindStringSubmatch(p.Log())
	require.NotNil(tb, found, "the log has no link")
	return found[1]
}
