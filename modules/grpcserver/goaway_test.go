package grpcserver

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"

	"golang.org/x/net/http2"
)

type recording struct {
	net.Conn
	written *bytes.Buffer
}

func (r recording) Write(p []byte) (int, error) { return r.written.Write(p) }

func TestGoAwayNeverLandsInsideAFrameOrABlockOfHeaders(t *testing.T) {
	var frames bytes.Buffer
	out := http2.NewFramer(&frames, nil)
	err := errors.Join(
		out.WriteSettings(),
		out.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: []byte("first")}),
		out.WriteContinuation(1, true, []byte("second")),
		out.WriteData(1, true, []byte("an answer")),
	)
	if err != nil {
		t.Fatal(err)
	}
	for cut := range frames.Len() {
		written := new(bytes.Buffer)
		conn := &framedConn{Conn: recording{written: written}}
		_, _ = conn.Write(frames.Bytes()[:cut]) // a buffer takes everything
		conn.goAway()
		for b := range slices.Chunk(frames.Bytes()[cut:], 1) {
			_, _ = conn.Write(b)
		}
		var types []http2.FrameType
		in := http2.NewFramer(nil, written)
		frame, err := in.ReadFrame()
		for ; err == nil; frame, err = in.ReadFrame() {
			types = append(types, frame.Header().Type)
		}
		if !errors.Is(err, io.EOF) || len(types) != 5 || !slices.Contains(types, http2.FrameGoAway) {
			t.Errorf("asked after %d bytes: read %v, and then %v", cut, types, err)
		}
	}
}
