package rolling

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/ensure/ensure/internal/converge"
	"github.com/ensure/ensure/internal/errs"
	"github.com/ensure/ensure/internal/retry"
)

// The duration and the renewals are those of Kubernetes' own leader election.
const (
	lockDuration = 15 * time.Second
	renewEvery   = 2 * time.Second
	// requestLimit leaves time for more renewals after a request to a server that has stopped responding.
	requestLimit = 5 * time.Second
	// trustedFor leaves time for a write to arrive before another caller may take the lock.
	trustedFor = 10 * time.Second
)

// lock keeps a second caller out of the cluster while this caller is alive. Machines' clocks may disagree, so
// another holder is judged only by watching it: it is alive if it renews the lock, and dead if it does not.
type lock struct {
	read   func(context.Context) (Hold, WriteLock, error)
	holder string

	seen      Hold      // in the latest read
	seenSince time.Time // of the first of the successful reads in a row that showed seen; zero after a failed read
	hasRead   bool

	mu      sync.Mutex
	renewed time.Time // just before the latest write that succeeded
	failure error     // of the latest renewal
}

func newLock(id string, read func(context.Context) (Hold, WriteLock, error)) *lock {
	host, _ := os.Hostname() // the name is only for people
	return &lock{read: read, holder: fmt.Sprintf("%s on %s, process %d, call %s", id, host, os.Getpid(), rand.Text()[:8])}
}

// check returns nil once the lock is free, or its holder has proved dead.
func (l *lock) check(ctx context.Context) error {
	return converge.Poll(ctx, func() converge.Outcome {
		_, outcome := l.observe(ctx)
		return outcome
	})
}

func (l *lock) observe(ctx context.Context) (WriteLock, converge.Outcome) {
	hold, write, err := l.read(ctx)
	if err != nil {
		l.seenSince = time.Time{} // the holder may be unable to reach the server too
		return nil, converge.Failed(err)
	}
	changed := l.hasRead && (hold.Holder != l.seen.Holder || !hold.Renewed.Equal(l.seen.Renewed))
	if l.seen, l.hasRead = hold, true; l.seenSince.IsZero() {
		l.seenSince = time.Now()
	}
	switch {
	case hold.Holder == "", hold.Holder == l.holder:
		return write, converge.Done()
	case changed:
		return nil, converge.Failed(errs.Refused("another maintenance is running (%s); call again when it has ended", hold.Holder))
	case time.Since(l.seenSince) < hold.Duration:
		return nil, converge.Waiting("the lock is held (%s), and is taken over unless it is renewed within %s", hold.Holder, hold.Duration)
	default:
		return write, converge.Done()
	}
}

// hold runs work with the lock held. The context of work ends if another caller takes the lock.
// The warning is for a lock that could not be released.
func (l *lock) hold(ctx context.Context, work func(context.Context) error) (warnings []string, _ error) {
	err := converge.Poll(ctx, func() converge.Outcome {
		write, outcome := l.observe(ctx)
		if !outcome.Succeeded() {
			return outcome
		}
		return l.extend(ctx, write)
	})
	if err != nil {
		return nil, err
	}

	held, end := context.WithCancelCause(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() { end(l.keepRenewing(held)) })
	err = work(held)
	end(nil)
	renewer.Wait()

	if lost := context.Cause(held); errors.Is(lost, errLost) && err != nil {
		return nil, fmt.Errorf("%w: %s", errs.Conflict("%w", lost), err.Error())
	}
	if failure := l.release(ctx); failure != nil {
		warnings = []string{fmt.Sprintf("the lock was not released, so the next maintenance first waits for %s: %v", lockDuration, failure)}
	}
	return warnings, err
}

var errLost = errors.New("another caller has taken or removed the lock")

// keepRenewing outlasts a server that is away, since the work may be restarting the server. It returns
// errLost, or nil when ctx ends.
func (l *lock) keepRenewing(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(renewEvery):
		}
		err := l.renew(ctx)
		if errors.Is(err, errLost) {
			return err
		}
		l.mu.Lock()
		l.failure = err
		l.mu.Unlock()
	}
}

func (l *lock) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	switch hold, write, err := l.read(ctx); {
	case err != nil:
		return err
	case hold.Holder != l.holder:
		return errLost
	default:
		return l.extend(ctx, write).Err
	}
}

func (l *lock) extend(ctx context.Context, write WriteLock) converge.Outcome {
	now := time.Now()
	outcome := write(ctx, Hold{Holder: l.holder, Renewed: now, Duration: lockDuration})
	if outcome.Succeeded() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.renewed = now
	}
	return outcome
}

// doubt returns an error that is worth a retry while the lock may have passed to another caller.
func (l *lock) doubt() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The monotonic clock stops while a laptop sleeps, and the wall clock does not.
	if max(time.Since(l.renewed), time.Since(l.renewed.Round(0))) < trustedFor {
		return nil
	}
	return retry.Because(retry.Restarting, errs.Join(errors.New("the lock has not been renewed"), l.failure))
}

// release writes nothing once ctx has ended.
func (l *lock) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lockDuration)
	defer cancel()
	return converge.Poll(ctx, func() converge.Outcome {
		hold, write, err := l.read(ctx)
		if err != nil || hold.Holder != l.holder {
			return converge.Failed(err)
		}
		return write(ctx, Hold{})
	})
}
