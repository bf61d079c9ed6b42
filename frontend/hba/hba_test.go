package hba

import (
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/pgtest"
)

func read(t *testing.T, files map[string]string) (Rules, error) {
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return ReadFile(filepath.Join(dir, "hba.conf"))
}

const sample = `# a comment
local all u0 peer
hostgssenc all all all reject
hostssl    a, b  u1,"u 2"  10.0.0.0/8  md5   # another
hostnossl  all   +staff    10.1.0.0 255.255.0.0  password
host sameuser,samerole all 2001:db8::/32 \
	scram-sha-256
host replication u3 0.0.0.0/0 md5
host all @names samehost trust
host all u5 ::/0 reject
`

func from(address, user, database string) Connection {
	ip, _ := netip.ParseAddr(address)
	return Connection{Address: ip, User: user, Database: database, Roles: func() ([]string, error) {
		return map[string][]string{"ann": {"ann", "staff"}}[user], nil
	}}
}

func method(t *testing.T, rules Rules, c Connection) string {
	rule, err := rules.Match(t.Context(), c)
	require.NoError(t, err)
	if rule == nil {
		return ""
	}
	return rule.Method
}

func checkSample(t *testing.T, rules Rules) {
	secure := func(c Connection) Connection { c.TLS = true; return c }
	physical := func(c Connection) Connection { c.Physical = true; return c }
	for i, test := range []struct {
		Connection
		want string
	}{
		{from("", "u0", "a"), "peer"}, {from("10.0.0.1", "u0", "a"), ""},
		{secure(from("10.9.9.9", "u 2", "b")), "md5"}, {from("10.9.9.9", "u1", "b"), ""}, {secure(from("11.0.0.1", "u1", "a")), ""},
		{from("10.1.2.3", "ann", "x"), "password"}, {secure(from("10.1.2.3", "ann", "x")), ""}, {from("10.1.2.3", "bob", "x"), ""},
		{from("2001:db8::1", "bob", "bob"), "scram-sha-256"}, {from("2001:db8::1", "ann", "staff"), "scram-sha-256"}, {from("2001:db8::1", "bob", "staff"), ""},
		{physical(from("192.0.2.1", "u3", "a")), "md5"}, {from("192.0.2.1", "u3", "replication"), ""}, {physical(from("127.0.0.1", "u4", "a")), ""},
		{from("127.0.0.1", "u4", "a"), "trust"}, {from("203.0.113.9", "u4", "a"), ""},
		{from("::1", "u5", "a"), "reject"}, {from("203.0.113.9", "u5", "a"), ""},
	} {
		assert.Equal(t, test.want, method(t, rules, test.Connection), "case %d", i)
	}
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), "\n\n" + strings.TrimSpace(sample)} {
		rules, err := read(t, map[string]string{"hba.conf": text, "names": "u9, u8 # old\r\nu4"})
		require.NoError(t, err)
		checkSample(t, rules)
	}
}

func TestTheServersReadingMeansTheSame(t *testing.T) {
	db := pgtest.Own(t, scratch.Options{Files: map[string][]byte{"names": []byte("u4")}})
	conn := db.Connect(t)
	text := sample
	if pgtest.Value[string](t, conn, "SHOW ssl") == "off" {
		text = strings.Replace(text, "hostssl", "host", 1) // The server would mark the line as an error.
	}
	require.NoError(t, os.WriteFile(filepath.Join(db.Server.Data, "pg_hba.conf"), []byte(text), 0o600))
	var rows []Row
	require.NoError(t, json.Unmarshal(pgtest.Value[[]byte](t, conn, "SELECT json_agg(r) FROM pg_hba_file_rules r WHERE type <> 'hostgssenc'"), &rows))
	rows[1].Type = "hostssl"
	rules, err := FromRows(rows, 150000)
	require.NoError(t, err)
	checkSample(t, rules)
}

func TestQuotesPatternsAndIncludes(t *testing.T) {
	rules, err := read(t, map[string]string{
		"hba.conf":    "include_if_exists none\ninclude_dir d\ninclude last",
		"d/1.conf":    `host "all" "+staff","a""b,#" all md5`,
		"d/2.conf":    `host "/^db\d{1,2}$" /^app_ all ldap ldapserver=x ldapprefix="cn=a, "`,
		"d/0.conf.sw": "host all all all reject",
		"last":        "hostssl all all all md5 clientcert=verify-ca",
	})
	require.NoError(t, err)
	assert.Equal(t, "md5", method(t, rules, from("::1", "+staff", "all")))
	assert.Equal(t, "md5", method(t, rules, from("::1", `a"b,#`, "all")))
	assert.Empty(t, method(t, rules, from("::1", "ann", "all")))
	assert.Empty(t, method(t, rules, from("::1", "+staff", "other")))
	assert.Equal(t, "ldap", method(t, rules, from("::1", "app_1", "db12")))
	assert.Equal(t, []string{"ldapserver=x", "ldapprefix=cn=a, "}, rules[1].Options)
	assert.True(t, rules[2].NeedsCertificate())
}

func TestABadFileNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"\nHOST all all all md5":         `line 2: invalid connection type "HOST"`,
		"host all all 10.0.0.1 md5":      "needs a netmask",
		"host all all 10.0.0.0/33 md5":   "10.0.0.0/33",
		"host all all all":               "ends before the authentication method",
		"host all all all scram":         `invalid authentication method "scram"`,
		"host all all all md5 trust":     "name=value",
		"host all /( all md5":            "missing closing )",
		"host all @gone all md5":         "no such file",
		"include hba.conf":               "include each other",
		"# nothing":                      "holds no rule",
		"\xff\xfeh\x00o\x00s\x00t\x00\n": "not UTF-8",
	} {
		_, err := read(t, map[string]string{"hba.conf": text})
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatCannotBeDecidedIsAnError(t *testing.T) {
	rules, err := read(t, map[string]string{"hba.conf": "host all +banned all reject\nhost all all samenet reject\nhost all all all md5"})
	require.NoError(t, err)
	c := from("198.51.100.1", "ann", "a")
	c.Server = netip.MustParseAddr("203.0.113.1")
	_, err = rules.Match(t.Context(), c)
	assert.ErrorContains(t, err, "line 2: samenet")
	c.Roles = func() ([]string, error) { return nil, errors.New("no answer") }
	_, err = rules.Match(t.Context(), c)
	assert.ErrorContains(t, err, "line 1: no answer")
}
