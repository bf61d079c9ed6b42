package admin

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/pgtest"
)

func TestLoginErrorNamesItsCause(t *testing.T) {
	pgtest.Plain = true
	server := pgtest.New(t).Server
	err := Client{URL: server.URL("missing"), Out: io.Discard}.Status(t.Context())
	require.ErrorContains(t, err, `database "missing" does not exist`)
	require.NotContains(t, err.Error(), "TLS")
	err = Client{URL: server.URL("postgres") + "?sslmode=require", Out: io.Discard}.Status(t.Context())
	require.ErrorContains(t, err, "server refused TLS connection")
}
