package sqlfiles

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const script = `\echo don't stop
-- name: Revenue by month 
SELECT ';', 'é' /* ; */ FROM t;;

SET search_path = a; SET accel.mode = 'none';
SELECT E'\\', $$
\keep
$$ \gx
SELECT 3
-- the end`

func read(t *testing.T, name, text string) ([]Statement, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "._"+name), []byte{0}, 0o600))
	return Read(dir)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(script)
	require.NoError(t, err)
	path := []string{"SET search_path = a"}
	for name, text := range map[string]string{"plain": script, "BOM": "\ufeff" + script, "UTF-16": wide, "CRLF": strings.ReplaceAll(script, "\n", "\r\n")} {
		statements, err := read(t, "R.SQL", text)
		require.NoError(t, err, name)
		for i := range statements {
			statements[i].SQL = strings.ReplaceAll(statements[i].SQL, "\r", "")
		}
		assert.Equal(t, []Statement{
			{"R.SQL:3 Revenue by month", "SELECT ';', 'é' /* ; */ FROM t", nil, 3},
			{"R.SQL:5", "SET accel.mode = 'none'", path, 5},
			{"R.SQL:6", "SELECT E'\\\\', $$\n\\keep\n$$", path, 6},
			{"R.SQL:9", "SELECT 3", path, 9},
		}, statements, name)
	}
}

func TestLocate(t *testing.T) {
	assert.Equal(t, "wrong, on line 8 (character 14 of the statement)", Statement{SQL: "SELECT 'ééé'\nx", Line: 7}.Locate("wrong", 14))
}

func TestBadFilesAreNamed(t *testing.T) {
	for text, message := range map[string]string{"SELECT '\xe9'": "not UTF-8", "SELECT 'a": "unterminated", strings.Repeat(" ", 2<<20): "larger than"} {
		_, err := read(t, "bad.sql", text)
		assert.ErrorContains(t, err, "bad.sql")
		assert.ErrorContains(t, err, message)
	}
	_, err := read(t, "empty.sql", "-- to do\nSET search_path = a;")
	assert.ErrorContains(t, err, "holds no statement")
}
