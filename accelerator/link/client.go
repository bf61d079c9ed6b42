package link

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/status"

	"accelproxy/internal/background"
	"accelproxy/internal/replica"
)

// Client is a node in another process.
type Client struct {
	*connection
	database string
}

type connection struct {
	conn  *grpc.ClientConn
	stall stall
	// snapshots has each open *snapshot as a key.
	snapshots sync.Map
	// drained is set when no query may start to give rows any more.
	drained atomic.Bool
}

// Redial is the option for a peer on this machine, which is cheap to try again soon.
var Redial = grpc.WithConnectParams(grpc.ConnectParams{
	Backoff: backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: 5 * time.Second,
})

// Dial prepares one connection, which all snapshots share. It connects on first use.
func Dial(target string, options ...grpc.DialOption) (*Client, error) {
	conn, err := grpc.NewClient("passthrough:///"+target, append([]grpc.DialOption{
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(maxMessage)),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithReadBufferSize(bufferSize), grpc.WithIdleTimeout(0), grpc.WithDisableRetry(), grpc.WithNoProxy(),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	return &Client{connection: &connection{conn: conn}}, nil
}

// Close fails every call that is under way.
func (c *Client) Close() { _ = c.conn.Close() }

// Pin implements replica.Accelerator.
func (c *Client) Pin(ctx context.Context, request replica.PinRequest) (replica.Snapshot, error) {
	ctx, stop := c.stall.bound(ctx)
	defer stop()
	call, first, err := c.open(ctx, "Snapshot", &order{Pin: &request})
	if err != nil && c.drained.Load() {
		return nil, errDrained
	} else if err != nil {
		return nil, err
	}
	if first.Pinned == nil {
		call.cancel()
		return nil, errOrder
	}
	opened := &snapshot{call: call, connection: c.connection, pinned: *first.Pinned, handle: first.Handle}
	c.snapshots.Store(opened, nil)
	return opened, nil
}

// Status implements replica.Controller.
func (c *Client) Status(ctx context.Context) (replica.Status, error) {
	r, err := c.once(ctx, "Status", &order{})
	if r.Status == nil {
		return replica.Status{}, err
	}
	return *r.Status, err
}

// Control implements replica.Controller.
func (c *Client) Control(ctx context.Context, command replica.Command) ([]string, error) {
	r, err := c.once(ctx, "Control", &order{Command: &command})
	return r.Names, err
}

// Ping implements Node.
func (c *Client) Ping(ctx context.Context) (int, error) {
	r, err := c.once(ctx, "Ping", &order{})
	return r.Load, err
}

// Watch pings the node until it fails, or is silent for the whole of patience, and says which.
func (c *Client) Watch(ctx context.Context, every, patience time.Duration, alive func(load int)) error {
	for {
		// Patience is counted in ticks, so that a machine which was suspended does not blame the node.
		ping, cancel := context.WithCancelCause(ctx)
		go func() {
			for range patience / every {
				if !background.Sleep(ping, every) {
					return
				}
			}
			cancel(fmt.Errorf("%w for %s", ErrSilent, patience))
		}()
		answered := c.stall.expect()
		load, err := c.Ping(ping)
		answered()
		cancel(nil)
		if err != nil {
			return err
		}
		alive(load)
		if !background.Sleep(ctx, every) {
			return context.Cause(ctx)
		}
	}
}

// ErrSilent is Watch's verdict on a node that hangs, or is cut off.
var ErrSilent = errors.New("the node did not answer")

func (c *Client) once(ctx context.Context, method string, o *order) (reply, error) {
	call, r, err := c.open(ctx, method, o)
	if err == nil {
		call.cancel()
	}
	return r, err
}

// open starts a call that outlives ctx, and waits for its first reply.
func (c *Client) open(ctx context.Context, method string, first *order) (_ call, r reply, err error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	opened := call{life: life, cancel: cancel}
	first.Database = c.database
	err = opened.during(ctx, func() (err error) {
		opened.stream, err = c.conn.NewStream(life, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+service+"/"+method)
		if err != nil {
			return lost(err)
		}
		opened.send(first)
		r, err = opened.receive()
		return err
	})
	if err != nil {
		cancel()
	}
	return opened, r, err
}

type call struct {
	stream grpc.ClientStream
	life   context.Context
	cancel context.CancelFunc
}

// during ends the whole call if ctx ends while wait runs.
func (c *call) during(ctx context.Context, wait func() error) error {
	stop := context.AfterFunc(ctx, c.cancel)
	err := wait()
	if !stop() {
		return context.Cause(ctx)
	}
	return err
}

// send leaves its error to receive, where gRPC reports the cause.
func (c *call) send(o *order) { _ = c.stream.SendMsg(o) }

func (c *call) receive() (r reply, err error) {
	if err := c.stream.RecvMsg(&r); err != nil {
		return r, lost(err)
	}
	return r, r.err()
}

// wrapping is what gRPC puts around a cause, which is all that a DBA needs.
var wrapping = regexp.MustCompile(`(connection error|rpc error): (code = \w+ )?desc = "?|transport: |Error while dialing: |error reading from server: |"$`)

// lost drops the error's identity: an io.EOF here must not read as the end of a result.
func lost(err error) error {
	return errors.New("no connection to the node: " + wrapping.ReplaceAllString(status.Convert(err).Message(), ""))
}
