package waitfor

import (
	"context"
	"sync"
	"time"
)

// portWatch is one leaf's use of a portPoller.
type portWatch struct {
	trigger
	poller *portPoller
	port   uint16

	joined    bool
	listeners uint64 // the port's listeners, as the poller last saw them
}

// onPort returns a leaf that waits for a server to listen. If the server is on this machine's loopback, port
// is its port; otherwise port is 0. poll asks for fastPace after a refusal that stayed on this machine.
func (w *wait) onPort(port uint16, poll pollFunc) *node {
	if port == 0 || !w.shares {
		return leaf(poll)
	}
	watch := &portWatch{poller: &sharedPortPoller, port: port}
	w.closers = append(w.closers, watch.close)
	return w.triggeredLeaf(func(ctx context.Context) observation {
		armed := watch.arm()
		seen := poll(ctx)
		if seen.pace != fastPace {
			watch.close()
		} else if watch.poller.join(watch) && armed {
			seen.pace = partlyWatchedPace // NAT can forward a port that has no listener
		}
		return seen
	}, &watch.trigger)
}

func (p *portWatch) close() {
	if p.joined {
		p.poller.leave(p)
	}
}

// portPoller lists this machine's listening sockets on behalf of many leaves, and wakes a leaf when its port
// gets a new listener. One listing costs about as much as a few refused connections, however many leaves
// there are.
type portPoller struct {
	list func() (map[uint16]uint64, error) // a number that identifies each port's listeners

	mu       sync.Mutex
	byPort   groups[uint16, *portWatch]
	members  int
	lastJoin time.Time
	failed   bool   // the system does not list its listeners, so each leaf polls for itself
	stop     func() // nil unless the poller has been started
}

var sharedPortPoller = portPoller{list: listListeners}

// join reports whether the poller watches the port.
func (p *portPoller) join(watch *portWatch) bool {
	const worthwhile = 8 // fewer leaves poll for themselves at no greater cost
	p.mu.Lock()
	defer p.mu.Unlock()
	if !watch.joined {
		if p.byPort == nil {
			p.byPort = groups[uint16, *portWatch]{}
		}
		p.byPort.add(watch.port, watch)
		p.members++
		watch.joined, watch.listeners, p.lastJoin = true, 0, time.Now()
	}
	if p.stop == nil && p.members >= worthwhile {
		ctx, cancel := context.WithCancel(context.Background())
		done := make(chan struct{})
		p.stop, p.failed = func() { cancel(); <-done }, false
		go func() {
			defer close(done)
			p.run(ctx)
		}()
	}
	return p.stop != nil && !p.failed
}

func (p *portPoller) leave(watch *portWatch) {
	stop := func() {}
	p.mu.Lock()
	p.byPort.remove(watch.port, watch)
	watch.joined = false
	if p.members--; p.members == 0 && p.stop != nil {
		stop, p.stop = p.stop, nil
	}
	p.mu.Unlock()
	stop()
}

func (p *portPoller) run(ctx context.Context) {
	for ctx.Err() == nil {
		start := time.Now()
		listeners, err := p.list()
		if ctx.Err() != nil {
			return
		}
		next := fastPace.slowedFor(time.Since(start))
		if err != nil {
			next = pace{floor: time.Second, ceiling: time.Second} // descriptors may have run out only for now
		}
		_ = Sleep(ctx, next.pause(p.update(listeners, err != nil)))
	}
}

// update wakes the leaves that a listing concerns, and returns how long the newest leaf has waited.
func (p *portPoller) update(listeners map[uint16]uint64, failed bool) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failed && !p.failed { // each leaf must return to polling for itself
		for _, watches := range p.byPort {
			for watch := range watches {
				watch.fire()
			}
		}
	}
	p.failed = failed
	for port, now := range listeners {
		for watch := range p.byPort[port] {
			if watch.listeners != now {
				watch.listeners = now
				watch.fire()
			}
		}
	}
	return time.Since(p.lastJoin)
}
