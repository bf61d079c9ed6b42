package config

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

type flags struct {
	A, B, C, D string `default:"default"`
	KafkaTopic string
	Tables     []string `sep:"none"`
	Size       Bytes
	Wait       time.Duration
}

func parse(t *testing.T, content string, args ...string) (got flags, err error) {
	path := filepath.Join(t.TempDir(), "accelproxy.toml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	file, err := Load(path, kong.Must(&flags{}, kong.DefaultEnvars("TEST")).Model)
	if err == nil {
		_, err = kong.Must(&got, kong.DefaultEnvars("TEST"), kong.Resolvers(file)).Parse(args)
	}
	return got, err
}

func TestPrecedence(t *testing.T) {
	t.Setenv("TEST_A", "variable")
	t.Setenv("TEST_B", "variable")
	got, err := parse(t, "\ufeffa = 'file'\r\nb = 'file'\r\n\r\nC = 'file'\r\ntables = ['a.*', 'b.c']\r\nsize = '2MiB'\r\n[kafka]\r\ntopic = 't'", "--a=flag")
	require.NoError(t, err)
	require.Equal(t, flags{"flag", "variable", "file", "default", "t", []string{"a.*", "b.c"}, 2 << 20, 0}, got)
}

func TestOneValueForAList(t *testing.T) {
	got, err := parse(t, `tables = "a.*,b.c"`)
	require.NoError(t, err)
	require.Equal(t, []string{"a.*,b.c"}, got.Tables)
}

func TestMistakesAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"tabels = 'x'":                         `unknown key "tabels"`,
		"[kafka]\ntopc = 'x'":                  `unknown key "kafka.topc"`,
		"kafka_topic = 'x'\nkafka-topic = 'y'": "twice",
		"\na = hunter":                         "line 2",
		"size = 'lots'":                        "--size",
		"wait = 5":                             "missing unit",
	} {
		_, err := parse(t, content)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter")
	}
}
