package waitfor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unicode"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/textsearch"
)

// Command holds when a program exits with status 0 and, if Pattern is set, has printed a match. Each poll
// runs the program once. The pause between runs is 50 ms at first, and grows to a second.
//
// No shell is involved. The program has a process group of its own (on Windows, a job), which is killed when
// the program exits or its poll is cut short. A process that has left the group lives on, and if it keeps the
// program's output open, it lengthens the poll by a second. Ctrl-C at a terminal does not reach the group, so
// cancel the wait's context on that signal.
//
// A program that does not exist ends the wait with [ensure.ErrNotFound], and a program that cannot be
// executed ends it with the system's error.
type Command struct {
	_ [0]func()

	// Args are the program and its arguments. A program's name without a slash is looked up in this process's
	// PATH. Only the program appears in errors and logs, since an argument may be secret.
	Args []string

	// Pattern, if set, must match the program's standard output and error, which are read as one stream.
	Pattern string

	// Dir is the working directory. Empty means this process's.
	Dir string

	// Env holds "NAME=value" entries that are added to this process's environment.
	Env []string

	// ShowExcerpt quotes the end of the output of a run that fails, in the result, the error and the log.
	// Leave it off if the output may hold a secret.
	ShowExcerpt bool

	// PollTimeout limits one run. It defaults to 10 seconds.
	PollTimeout time.Duration
}

// program returns Args[0]. By mistake that may be a whole command line with a secret, so unless it names a
// program, it is cut after its first word.
func (c Command) program() string {
	if len(c.Args) == 0 || c.Args[0] == "" {
		return "a command"
	}
	if end := strings.IndexFunc(c.Args[0], func(r rune) bool { return r == '=' || unicode.IsSpace(r) }); end >= 0 {
		if _, err := exec.LookPath(c.Args[0]); err != nil {
			return c.Args[0][:end] + " …"
		}
	}
	return c.Args[0]
}

func (c Command) describe(withPatterns bool) string {
	if c.Pattern != "" {
		return c.program() + " to succeed and print " + describePattern(c.Pattern, withPatterns)
	}
	return c.program() + " to succeed"
}

func (c Command) validate(w *wait) {
	if len(c.Args) == 0 || c.Args[0] == "" {
		w.addProblem("args", "must begin with a program")
	}
	for i, arg := range c.Args {
		if strings.ContainsRune(arg, 0) {
			w.addProblem(itemPath("args", i), "has a NUL byte")
		}
	}
	for i, entry := range c.Env {
		if strings.IndexByte(entry, '=') < 1 || strings.ContainsRune(entry, 0) {
			w.addProblem(itemPath("env", i), `must have the form "NAME=value", with no NUL byte`)
		}
	}
}

func (c Command) prepare(_ context.Context, w *wait) *node {
	c.validate(w)
	stream, path := w.compile(c.Pattern), w.path
	return w.limitedLeaf(c.program(), c.PollTimeout, func(ctx context.Context) observation {
		printed := printout{stream: stream}
		if stream != nil {
			stream.Reset()
		}
		started, err := c.run(ctx, &printed)
		if !started && !errors.Is(err, ctx.Err()) {
			return c.startFailure(path, err)
		}
		seen := observation{cause: err, pace: callbackPace}
		switch {
		case err != nil:
			seen.detail = err.Error()
		case stream == nil:
			return observation{met: true}
		case stream.Match() != nil:
			return observation{met: true, match: *stream.Match()}
		default:
			seen.detail = fmt.Sprintf("printed %d bytes with no match", printed.size)
		}
		if c.ShowExcerpt && printed.size > 0 {
			seen.detail += fmt.Sprintf(", ending %q", printed.end)
		}
		return seen
	})
}

// startFailure ends the wait, unless the cause may pass. path is where the condition is in the wait.
func (c Command) startFailure(path string, err error) observation {
	if info, dirErr := os.Stat(cmp.Or(c.Dir, ".")); c.Dir != "" && (isAbsent(dirErr) || dirErr == nil && !info.IsDir()) {
		return observation{fatal: errs.NotFound("directory", c.Dir, "create it, or correct %s", fieldPath(path, "dir"))}
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok { // which would quote all of Args[0]
		err = named.Err
	} else if named, ok := errors.AsType[*exec.Error](err); ok {
		err = named.Err
	}
	switch _, lookErr := exec.LookPath(c.Args[0]); {
	case errors.Is(err, fs.ErrNotExist) && lookErr == nil:
		return observation{fatal: errs.NotFound("interpreter", c.program(), "install the program in the script's #! line, or save the script without CRLF")}
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		const advice = "install it, or correct %s; no shell is used, so each argument is an item of its own"
		return observation{fatal: errs.NotFound("program", c.program(), advice, fieldPath(path, "args"))}
	case errors.Is(err, ensure.ErrInvalid):
		return observation{fatal: invalidAt(path, err)}
	case isAny(err, []error{syscall.ETXTBSY, syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE}):
		seen := failedPoll(err)
		seen.pace = callbackPace
		return seen
	default:
		return observation{fatal: fmt.Errorf("start %s: %w", c.program(), err)}
	}
}

// run runs the program once, and returns when its process group has been killed and its output has been read.
func (c Command) run(ctx context.Context, output io.Writer) (started bool, err error) {
	// Package exec would wait for the pipe to close, which a process that the program has left behind prevents.
	reader, writer, err := os.Pipe()
	if err != nil {
		return false, err
	}
	defer func() { _ = reader.Close() }()
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...) //nolint:gosec // the caller's own command
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, writer, writer
	cmd.Env = append(cmd.Environ(), c.Env...)
	killGroup, err := startGroup(cmd)
	if _ = writer.Close(); err != nil {
		return false, err
	}

	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(output, reader) // reading ends only when the pipe is closed
	}()
	err = cmd.Wait()
	killGroup()

	// A process that has left the group can keep the pipe open for ever.
	const drainTime = time.Second
	draining, cancel := context.WithTimeout(ctx, drainTime)
	defer cancel()
	defer context.AfterFunc(draining, func() { _ = reader.Close() })()
	<-copied
	return true, err
}

// printout searches a program's output, and keeps its end.
type printout struct {
	stream *textsearch.Stream // nil if there is no pattern
	size   int64
	end    []byte
}

func (p *printout) Write(more []byte) (int, error) {
	if p.stream != nil {
		p.stream.Feed(more)
	}
	p.size, p.end = p.size+int64(len(more)), endOf(append(p.end, endOf(more)...))
	return len(more), nil
}
