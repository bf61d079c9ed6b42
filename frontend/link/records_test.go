package link

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"accelproxy/internal/testkit/testcert"
)

// This fails when a release of Go changes how crypto/tls keeps its records.
func TestLongMessageLeavesNoRecordBuffer(t *testing.T) {
	files := testcert.NewAuthority(t).Issue(t, x509.ExtKeyUsageServerAuth)
	pair, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	require.NoError(t, err)
	near, far := net.Pipe()
	defer near.Close()
	long := bytes.Repeat([]byte("0123456"), 20_000)
	go func() {
		server := tls.Server(far, &tls.Config{Certificates: []tls.Certificate{pair}})
		for range 2 {
			_, _ = server.Write(long)
		}
	}()
	client := tls.Client(near, &tls.Config{InsecureSkipVerify: true})
	held := reflect.ValueOf(client).Elem().FieldByName("rawInput").FieldByName("buf")
	for range 2 {
		heard := make([]byte, len(long))
		_, err = io.ReadFull(client, heard)
		require.NoError(t, err)
		require.Equal(t, long, heard)
		require.Greater(t, held.Cap(), keptRecords)
		releaseRecords(client)
		require.Zero(t, held.Cap())
	}
}
