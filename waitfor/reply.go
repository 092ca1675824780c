package waitfor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/ensure/ensure/internal/textsearch"
)

// replyReader matches a pattern against what a server sends.
type replyReader struct {
	stream *textsearch.Stream
	limit  int  // bytes to read at most
	quote  bool // show how a reply that does not match begins
}

// read reads until there is a match. interrupt must make a blocked Read return.
func (r replyReader) read(from io.Reader, interrupt func()) (textsearch.Match, error) {
	const quoted = 60
	var match *textsearch.Match
	var beginning []byte
	r.stream.Reset()
	buffer := make([]byte, 16<<10)
	for total := 0; ; {
		stopTimer := func() bool { return true }
		if match != nil { // and so, unfinished
			stopTimer = time.AfterFunc(quietPeriod, interrupt).Stop
		}
		n, err := from.Read(buffer)
		quiet := !stopTimer() && n == 0
		ended := errors.Is(err, io.EOF)
		if total += n; n > 0 || ended {
			beginning = append(beginning, buffer[:min(n, quoted-len(beginning))]...)
			r.stream.Feed(buffer[:n])
			match = r.stream.Match()
		}

		switch {
		case match != nil && (!match.Unfinished || quiet || ended):
			return *match, nil
		case err == nil && total < r.limit:
		case match != nil:
			return textsearch.Match{}, errors.New("its match is on a line that was not finished")
		case total == 0:
			return textsearch.Match{}, fmt.Errorf("sent nothing: %s", ending(err))
		case r.quote:
			return textsearch.Match{}, fmt.Errorf("sent %d bytes with no match, beginning %q", total, beginning)
		default:
			return textsearch.Match{}, fmt.Errorf("sent %d bytes with no match", total)
		}
	}
}

// ending says in few words why a connection gave no more.
func ending(err error) string {
	errno, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, io.EOF):
		return "it closed the connection"
	case isErrno:
		return errno.Error()
	case timedOut(err), errors.Is(err, net.ErrClosed), errors.Is(err, context.Canceled):
		return "time ran out"
	default:
		return err.Error()
	}
}
