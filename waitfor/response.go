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

// excerptSize is how many bytes of received text an error may quote.
const excerptSize = 200

// endOf returns as much of the end of a text as an error may quote.
func endOf(text []byte) []byte { return text[max(0, len(text)-excerptSize):] }

// responseReader matches a pattern against what a server sends.
type responseReader struct {
	stream *textsearch.Stream
	limit  int                           // bytes to read at most
	quote  func(beginning []byte) []byte // if not nil, returns what the error quotes when there is no match
}

// read reads until there is a match. interrupt must make a blocked Read return.
func (r responseReader) read(from io.Reader, interrupt func()) (textsearch.Match, error) {
	var match *textsearch.Match
	var beginning []byte
	r.stream.Reset()
	buffer := make([]byte, 16<<10)
	for total := 0; ; {
		stopTimer := func() bool { return true }
		if match != nil { // an earlier match is on an unfinished line
			stopTimer = time.AfterFunc(quietPeriod, interrupt).Stop
		}
		n, err := from.Read(buffer)
		quiet := !stopTimer() && n == 0
		ended := errors.Is(err, io.EOF)
		if total += n; n > 0 || ended {
			beginning = append(beginning, buffer[:min(n, excerptSize-len(beginning))]...)
			r.stream.Feed(buffer[:n])
			match = r.stream.Match()
		}

		switch {
		case match != nil && (!match.Unfinished || quiet || ended):
			return *match, nil
		case err == nil && total < r.limit:
		case match != nil:
			return textsearch.Match{}, errors.New("the match is on a line that the server did not finish")
		case total == 0:
			return textsearch.Match{}, fmt.Errorf("sent nothing: %s", describeReadError(err))
		case r.quote != nil:
			return textsearch.Match{}, fmt.Errorf("sent %d bytes with no match, beginning %q", total, r.quote(beginning))
		default:
			return textsearch.Match{}, fmt.Errorf("sent %d bytes with no match", total)
		}
	}
}

// describeReadError says in a few words why a read or a write on a connection ended.
func describeReadError(err error) string {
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
