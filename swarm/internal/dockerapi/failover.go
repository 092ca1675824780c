package dockerapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

const (
	// headStart is how long a manager may take to respond before the next manager is asked as well.
	headStart = time.Second
	// silenceLimit is just over the 20 seconds that a manager without quorum takes to say so.
	silenceLimit = 25 * time.Second
)

// errSilent does not match context.DeadlineExceeded, which is reserved for the caller's own deadline.
var errSilent = fmt.Errorf("no response in %s", silenceLimit)

// failover sends requests to one of several managers, and moves on when that manager is away.
type failover struct {
	managers []*Client

	choosing chan struct{} // holds a value while a manager is being chosen, and guards swarmID
	swarmID  string        // of the first manager that was chosen

	mu      sync.Mutex
	current int
	chosen  bool // the current manager has proved to work, and has not failed since
}

// ConnectAny returns a client for several managers of one swarm, without sending a request.
func ConnectAny(hosts []string, config *tls.Config) (*Client, error) {
	f := &failover{choosing: make(chan struct{}, 1)}
	for i, host := range hosts {
		if host == "" {
			return nil, fmt.Errorf("hosts[%d]: is empty", i)
		}
		manager, err := Connect(host, config)
		if err != nil {
			return nil, fmt.Errorf("hosts[%d]: %w", i, err)
		}
		f.managers = append(f.managers, manager)
	}
	return &Client{host: strings.Join(hosts, ","), id: f.managers[0].id, failover: f}, nil
}

// FailsOver reports whether the client is for a swarm, and not for one daemon.
func (c *Client) FailsOver() bool { return c.failover != nil }

// read repeats a read on the other managers while it finds its manager away.
func (f *failover) read(ctx context.Context, read func(context.Context, *Client) error) error {
	for left := len(f.managers); ; left-- {
		manager, err := f.choose(ctx)
		if err != nil {
			return err
		}
		err = limited(ctx, func(ctx context.Context) error { return read(ctx, manager) })
		if !f.leaveIfAway(manager, err) || left == 1 || ctx.Err() != nil {
			return err
		}
	}
}

// once never repeats a request. After a write fails, the engine reads again, and so from the next manager,
// whose API version may differ.
func (f *failover) once(ctx context.Context, send func(*Client) error) error {
	manager, err := f.choose(ctx)
	if err != nil {
		return &unsentError{err}
	}
	err = send(manager)
	f.leaveIfAway(manager, err)
	return err
}

// unsentError is the failure of a request for which no manager was found.
type unsentError struct{ error }

func (e *unsentError) Unwrap() error { return e.error }

// limited gives up on a silent manager sooner than a client of one daemon would, since other managers may work.
func limited(ctx context.Context, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, silenceLimit, errSilent)
	defer cancel()
	err := send(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return readFailure(errSilent)
	}
	return err
}

// leaveIfAway also leaves a manager that outlasts the caller's deadline, or a caller with short deadlines would never move on.
func (f *failover) leaveIfAway(manager *Client, err error) bool {
	leaderless := Status(err) == http.StatusInternalServerError &&
		MessageContains(err, "does not have a leader", "code = Unavailable", "code = Canceled", "code = DeadlineExceeded")
	if !Unreachable(err) && !leaderless || errors.Is(err, context.Canceled) {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.chosen && f.managers[f.current] == manager {
		f.current, f.chosen = (f.current+1)%len(f.managers), false
	}
	return true
}

// choose returns the current manager. After a failure, it first finds a manager that works.
func (f *failover) choose(ctx context.Context) (*Client, error) {
	select {
	case f.choosing <- struct{}{}:
		defer func() { <-f.choosing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f.mu.Lock()
	current, chosen := f.current, f.chosen
	f.mu.Unlock()
	if chosen {
		return f.managers[current], nil
	}

	current, err := f.search(ctx, current)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.current, f.chosen = current, true
	return f.managers[current], nil
}

// search asks the managers in turn, and returns the first that shows the swarm. A host that is switched off
// refuses no connection, so the next manager is asked without waiting for a failure.
func (f *failover) search(ctx context.Context, first int) (int, error) {
	type response struct {
		index int
		swarm Swarm
		err   error
	}
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer cancel()

	responses, failures := make(chan response, len(f.managers)), make([]error, len(f.managers))
	for asked, failed := 0, 0; failed < len(f.managers); {
		var impatience <-chan time.Time
		if r := (response{index: (first + asked) % len(f.managers)}); asked < len(f.managers) {
			asked, impatience = asked+1, time.After(headStart)
			asking.Go(func() {
				r.err = limited(ctx, func(ctx context.Context) (err error) {
					r.swarm, err = f.managers[r.index].Swarm(ctx)
					return err
				})
				responses <- r
			})
		}
		select {
		case <-impatience:
		case r := <-responses:
			if r.err == nil && f.swarmID != "" && r.swarm.ID != f.swarmID {
				r.err = errs.Refused("it manages another swarm, %s, and not %s", r.swarm.ID, f.swarmID)
			}
			if r.err == nil {
				f.swarmID = r.swarm.ID
				return r.index, nil
			}
			failures[r.index], failed = r.err, failed+1
		}
	}
	return 0, f.noManager(ctx, failures)
}

// noManager is worth a retry if any manager's failure is. It wraps only that failure, since a refusal by
// another host says nothing of the swarm.
func (f *failover) noManager(ctx context.Context, failures []error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	cause, texts := failures[0], make([]string, len(failures))
	for i, failure := range failures {
		if texts[i] = f.managers[i].host + ": " + failure.Error(); retry.ReasonOf(cause) == retry.Never {
			cause = failure
		}
	}
	if Status(cause) >= http.StatusInternalServerError {
		cause = readFailure(errors.New(cause.Error())) // so that no caller asks a single daemon why
	}
	return errs.Reword(cause, "no manager is available: "+strings.Join(texts, "; "))
}
