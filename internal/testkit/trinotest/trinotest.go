// Package trinotest gives tests a real Trino with TLS and a login, from scripts/trino, and a real S3 server.
// A missing one fails the test.
package trinotest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"accelproxy/internal/replica"
	"accelproxy/internal/scratch"
	"accelproxy/internal/testkit/tether"
	"accelproxy/internal/trino"
)

const accessKey, secretKey = "accelproxy", "only-for-tests"

// Cluster is a running scripts/trino.
type Cluster struct {
	*trino.Client
	// Settings are those of its accelproxy.toml.
	Settings map[string]string

	dir    string
	s3Port int
	server *tether.Server
}

// Start passes options to the script.
func Start(options ...string) (c *Cluster, err error) {
	c = new(Cluster)
	port, portErr := scratch.FreePort()
	c.s3Port, err = scratch.FreePort()
	if err = errors.Join(err, portErr); err == nil {
		c.dir, err = os.MkdirTemp("", "accelproxy-trino-")
	}
	if err != nil {
		return nil, err
	}
	command := append([]string{tether.Script("trino"), strconv.Itoa(port), c.dir, "--tls", "--s3", fmt.Sprint("http://127.0.0.1:", c.s3Port)}, options...)
	env := []string{"ACCELPROXY_S3_ACCESS_KEY=" + accessKey, "ACCELPROXY_S3_SECRET_KEY=" + secretKey}
	c.server, err = tether.Start(command, env, func(context.Context) bool { return c.connect() == nil })
	return c, err
}

func (c *Cluster) connect() (err error) {
	if _, err = toml.DecodeFile(filepath.Join(c.dir, "accelproxy.toml"), &c.Settings); err == nil {
		c.Client, err = trino.Open(trino.Config{URL: c.Settings["trino"], Password: c.Settings["trino-password"], CA: c.Settings["trino-ca"]})
	}
	return err
}

// Close stops it, and removes its files.
func (c *Cluster) Close() {
	c.Client.Close()
	c.server.Close()
	_ = os.RemoveAll(c.dir)
}

var (
	shared      *Cluster
	startShared = sync.OnceValue(func() (err error) {
		if shared = (&Cluster{dir: os.Getenv("E2E_TRINO")}); shared.dir != "" {
			return shared.connect()
		}
		shared, err = Start()
		return err
	})
)

// Shared is the one cluster of a package whose TestMain is Main. E2E_TRINO can name the folder of one that is
// running, which saves its start.
func Shared(tb testing.TB) *Cluster {
	tb.Helper()
	require.NoError(tb, startShared())
	return shared
}

// Main runs a package's tests.
func Main(m *testing.M) {
	if m.Run(); shared != nil && shared.server != nil {
		shared.Close()
	}
}

// Flags point accelproxy to the cluster. Few buckets keep small tables quick.
func (c *Cluster) Flags() []string {
	flags := []string{"--cluster-buckets=4"}
	for name, value := range c.Settings {
		flags = append(flags, "--"+name+"="+value)
	}
	return flags
}

// Ask runs a query of one value.
func (c *Cluster) Ask(tb testing.TB, sql string) (value string) {
	tb.Helper()
	require.NoError(tb, c.Query(tb.Context(), sql, replica.Critical, func(row [][]byte) error {
		value = string(row[0])
		return nil
	}), sql)
	return value
}

// Signal reaches "coordinator", "worker1" and so on.
func (c *Cluster) Signal(tb testing.TB, server string, signal syscall.Signal) {
	tb.Helper()
	var pid int
	text, err := os.ReadFile(filepath.Join(c.dir, server, "pid"))
	if err == nil {
		_, err = fmt.Sscan(string(text), &pid)
	}
	require.NoError(tb, err)
	require.NoError(tb, syscall.Kill(pid, signal))
}

// S3 runs SeaweedFS where the cluster expects it. The flags put the warehouse in its bucket "lake".
func (c *Cluster) S3(tb testing.TB) (client *minio.Client, flags []string) {
	tb.Helper()
	tools := cmp.Or(os.Getenv("ACCELPROXY_TEST_TOOLS"), fmt.Sprint("/var/tmp/accelproxy-tools-", os.Getuid()))
	dir, address := tb.TempDir(), fmt.Sprint("127.0.0.1:", c.s3Port)
	command := []string{filepath.Join(tools, "seaweedfs", "bin", "weed"), "server", "-ip=127.0.0.1", "-dir=" + dir, "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.preStopSeconds=0", "-s3", "-s3.port.iceberg=0", fmt.Sprint("-s3.port=", c.s3Port),
		"-s3.localSocket=" + filepath.Join(dir, "s3"), "-filer.localSocket=" + filepath.Join(dir, "filer")}
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		port, err := scratch.FreePort()
		require.NoError(tb, err)
		command = append(command, fmt.Sprintf("-%s=%d", name, port))
	}
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(accessKey, secretKey, ""), Region: "us-east-1", MaxRetries: 1})
	require.NoError(tb, err)
	server, err := tether.Start(command, []string{"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey}, func(ctx context.Context) bool {
		return client.MakeBucket(ctx, "lake", minio.MakeBucketOptions{}) == nil
	})
	require.NoError(tb, err)
	tb.Cleanup(server.Close)
	return client, []string{"--warehouse=s3://lake/tables", "--s3-endpoint=http://" + address, "--s3-access-key=" + accessKey, "--s3-secret-key=" + secretKey}
}
