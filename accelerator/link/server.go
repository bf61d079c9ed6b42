package link

import (
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"google.golang.org/grpc"

	"accelproxy/internal/replica"
	"accelproxy/internal/wire"
)

// Node is an accelerator that can say whether it is alive.
type Node interface {
	replica.Accelerator
	// Ping is cheap. It reports how many queries are queued or running.
	Ping(ctx context.Context) (load int, err error)
}

// Progress is what a cursor may tell beside its rows.
type Progress interface {
	// Finished reports the end before Next does, which saves a message.
	Finished() bool
	// Queued is how long the query waited to start. It is known once Next has returned.
	Queued() time.Duration
}

// NewServer serves a node. Stop waits until every snapshot is closed.
func NewServer(node Node, options ...grpc.ServerOption) *grpc.Server {
	server := grpc.NewServer(append([]grpc.ServerOption{
		grpc.ForceServerCodecV2(codec{}), grpc.MaxRecvMsgSize(maxMessage), grpc.WaitForHandlers(true),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.WriteBufferSize(bufferSize), grpc.NumStreamWorkers(uint32(runtime.GOMAXPROCS(0))),
	}, options...)...)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: service, Streams: []grpc.StreamDesc{
		method("Snapshot", func(stream grpc.ServerStream, o *order) error { return serveSnapshot(o.target(node), stream, o) }),
		method("Ping", func(stream grpc.ServerStream, _ *order) error {
			load, err := node.Ping(stream.Context())
			return stream.SendMsg((&reply{Load: load}).withError(err))
		}),
		method("Status", func(stream grpc.ServerStream, o *order) error {
			status, err := o.target(node).Status(stream.Context())
			return stream.SendMsg((&reply{Status: &status}).withError(err))
		}),
		method("Control", func(stream grpc.ServerStream, o *order) error {
			if o.Command == nil {
				return errOrder
			}
			names, err := o.target(node).Control(stream.Context(), *o.Command)
			return stream.SendMsg((&reply{Names: names}).withError(err))
		}),
		method("Configure", func(stream grpc.ServerStream, o *order) error {
			configurable, ok := node.(Configurable)
			if !ok {
				return errOrder
			}
			return stream.SendMsg(new(reply).withError(configurable.Configure(stream.Context(), o.Databases)))
		}),
	}}, nil)
	return server
}

var errOrder = errors.New("unexpected message")

func method(name string, serve func(grpc.ServerStream, *order) error) grpc.StreamDesc {
	return grpc.StreamDesc{
		StreamName: name, ClientStreams: true, ServerStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error {
			var first order
			if err := stream.RecvMsg(&first); err != nil {
				return err
			}
			return serve(stream, &first)
		},
	}
}

func serveSnapshot(node replica.Accelerator, stream grpc.ServerStream, first *order) error {
	if first.Pin == nil {
		return errOrder
	}
	snapshot, err := node.Pin(stream.Context(), *first.Pin)
	if err != nil {
		return stream.SendMsg(new(reply).withError(err))
	}
	defer snapshot.Close()
	pinned := snapshot.Pinned()
	if err := stream.SendMsg(&reply{Pinned: &pinned, Handle: snapshot.Handle()}); err != nil {
		return err
	}
	for {
		var next order
		if err := stream.RecvMsg(&next); err != nil {
			return err
		}
		if next.Query == nil {
			return errOrder
		}
		if err := serveQuery(snapshot, stream, next.Query); err != nil {
			return err
		}
	}
}

func serveQuery(snapshot replica.Snapshot, stream grpc.ServerStream, q *query) error {
	cursor, err := snapshot.Query(replica.Query{
		SQL: q.SQL, Columns: q.Columns, Priority: q.Priority, Fragments: q.Fragments,
		Ask: func(call int, arguments wire.Batch) (wire.Batch, error) { return ask(stream, call, arguments) },
	})
	if err != nil {
		return stream.SendMsg(new(reply).withError(err))
	}
	progress, _ := cursor.(Progress)
	for {
		batch, err := cursor.Next(stream.Context())
		if err != nil && !errors.Is(err, io.EOF) {
			return stream.SendMsg(new(reply).withError(err))
		}
		r := &reply{data: batch.Data, Rows: batch.Rows, Last: err != nil}
		if progress != nil {
			r.Last, r.Queued = r.Last || progress.Finished(), progress.Queued()
		}
		if err := stream.SendMsg(r); err != nil || r.Last {
			return err
		}
	}
}

func ask(stream grpc.ServerStream, call int, arguments wire.Batch) (wire.Batch, error) {
	var next order
	if stream.SendMsg(&reply{Call: &call, data: arguments.Data, Rows: arguments.Rows}) != nil || stream.RecvMsg(&next) != nil || next.Answer == nil {
		return wire.Batch{}, errors.New("the proxy did not answer")
	}
	return *next.Answer, nil
}
