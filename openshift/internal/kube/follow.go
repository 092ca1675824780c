package kube

import (
	"context"
	"encoding/json"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
)

// follower reads one object again only when a watch says that the object has changed. It never uses an event's
// content, so all that it returns has come from a plain read.
type follower struct {
	watcher   watcher
	announced atomic.Pointer[string] // the version of the latest event that no read has followed, or nil

	raw     Object // of the latest read; nil if the object does not exist
	version string
	epoch   int64 // the session's, at the latest read; zero if that read failed, or the session has written since
}

// Follow is Get for a wait. From its second call on it watches the object, and sends a request only if the object has
// changed, if the session has written to the object, or after [Session.Refresh]. It must not run concurrently
// with another Follow, or with a Write, of the same object.
func (s *Session) Follow(ctx context.Context, target Target, into runtime.Object) (Object, error) {
	f := s.followerOf(target)
	announced, epoch := f.announced.Swap(nil), s.epoch.Load()
	switch running := f.watcher.running(); {
	case f.epoch != epoch:
	case !running:
		f.watcher.start(ctx, "") // before the read, so that no change falls between the two
	case announced == nil || *announced == f.version:
		s.cachedReads.Add(1)
		if f.raw == nil {
			return nil, nil
		}
		encoded, _ := json.Marshal(f.raw) // it was decoded from JSON
		return f.raw, utiljson.Unmarshal(encoded, into)
	}

	raw, err := s.Get(ctx, target, into)
	if f.raw, f.version, f.epoch = raw, into.(metav1.Object).GetResourceVersion(), epoch; err != nil {
		f.epoch = 0
	}
	return raw, err
}

func (s *Session) followerOf(target Target) *follower {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.followers[target] == nil {
		f, query := new(follower), Query{Target: target, Fields: "metadata.name=" + target.Name}
		query.Name = ""
		f.watcher = watcher{session: s, query: query, apply: f.announce}
		s.followers[target], s.watchers = f, append(s.watchers, &f.watcher)
	}
	return s.followers[target]
}

func (f *follower) announce(e event) error {
	switch e.Type {
	case watch.Bookmark:
	case watch.Deleted:
		f.announced.Store(new("deleted"))
	default:
		f.announced.Store(&e.version)
	}
	return nil
}

// noteWrite makes the next Follow of an object read it, since its watch may lag behind the write.
func (s *Session) noteWrite(target Target) {
	target.Subresource = ""
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.followers[target]; f != nil {
		f.epoch = 0
	}
}
