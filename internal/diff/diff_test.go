package diff_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/internal/diff"
)

type app struct {
	Image   string
	Restart *bool
	Limit   *int
	Args    []string
	Groups  []string
	Labels  map[string]string
	Env     []variable
	Ports   []port
	Probe   *probe
	Rollout *probe
	Status  string

	// These stand for fields of a newer SDK: the rules do not know them.
	NewText string
	NewFlag *bool
	NewList []string
	NewPart *part
}

type variable struct{ Name, Value string }

type port struct {
	Number, Host int
	Note         string
}

type probe struct {
	Enable   bool
	Interval *int
	Path     string
	NewSize  int
}

type part struct{ A, B string }

var rules = diff.Rules{
	reflect.TypeFor[app](): {
		"Image": {}, "Limit": {}, "Args": {}, "Labels": {}, "Ports": {}, "Probe": {},
		"Restart": {Default: "true"}, "Groups": {Set: true}, "Env": {Sensitive: true},
		"Rollout": {ServerMerges: true}, "Status": {Ignore: true},
	},
	reflect.TypeFor[variable](): {"Name": {Key: true}, "Value": {Inline: true}},
	reflect.TypeFor[port]():     {"Number": {Key: true}, "Host": {}, "Note": {Kept: true}},
	reflect.TypeFor[probe]():    {"Enable": {}, "Interval": {Default: "30"}, "Path": {}},
}

// lines renders changes as a diff does.
func lines(changes []ensure.Change) string {
	_, text, _ := strings.Cut(ensure.Report{Changes: changes}.Diff(), "\n")
	return strings.Join(strings.Fields(text), " ")
}

func TestCompare(t *testing.T) {
	for name, c := range map[string]struct {
		live, want app
		changes    string
		warnings   int
	}{
		"nil is empty":         {live: app{Args: []string{}, Labels: map[string]string{}, Env: []variable{}, Probe: &probe{}}},
		"unset is the default": {live: app{Restart: new(true), Probe: &probe{Interval: new(30)}, Status: "up"}},
		"a default is shown":   {want: app{Restart: new(false)}, changes: "~ restart: true -> false"},
		"zero can be a value":  {want: app{Limit: new(0)}, changes: "+ limit: 0"},
		"unset is removed":     {live: app{Image: "a", Probe: &probe{Path: "/"}}, changes: `- image: "a" - probe.path: "/"`},
		"a set has no order": {
			live: app{Groups: []string{"a", "b"}, Env: []variable{{"A", "1"}, {"B", "2"}}},
			want: app{Groups: []string{"b", "a", "a"}, Env: []variable{{"B", "2"}, {"A", "1"}}},
		},
		"a list has": {
			live: app{Args: []string{"a", "&&"}}, want: app{Args: []string{"&&", "a"}},
			changes: `~ args: ["a", "&&"] -> ["&&", "a"]`,
		},
		"items are found by name": {
			live: app{Ports: []port{{Number: 1}, {Number: 2, Host: 5}}}, want: app{Ports: []port{{Number: 3}, {Number: 2, Host: 6}}},
			changes: "- ports[1] ~ ports[2].host: 5 -> 6 + ports[3]",
		},
		"items may share a name": {
			live:    app{Ports: []port{{Number: 1, Host: 5}, {Number: 1, Host: 6}}},
			want:    app{Ports: []port{{Number: 1, Host: 7}, {Number: 1, Host: 6}, {Number: 1, Host: 5}}},
			changes: "+ ports[1].host: 7",
		},
		"and one of them may go": {
			live:    app{Ports: []port{{Number: 1, Host: 5}, {Number: 1, Host: 6}}},
			want:    app{Ports: []port{{Number: 1, Host: 6}}},
			changes: `- ports[1]: "host=5"`,
		},
		"an empty entry is an entry": {want: app{Labels: map[string]string{"k": ""}}, changes: "+ labels[k]"},
		"secrets are withheld": {
			live: app{Env: []variable{{"A", "x"}, {"B", "x"}}}, want: app{Env: []variable{{"A", ""}, {"C", "x"}}},
			changes: "~ env[A]: (sensitive) - env[B]: (sensitive) + env[C]: (sensitive)",
		},

		"new fields that only the server sets are warnings": {
			live:     app{NewText: "x", NewFlag: new(true), NewList: []string{"x"}, NewPart: &part{A: "x"}, Probe: &probe{NewSize: 1}},
			warnings: 5,
		},
		"and not even that when empty": {live: app{NewFlag: new(false), NewList: []string{}, NewPart: &part{}}},
		"new fields that the caller sets are compared": {
			live:    app{NewFlag: new(true), NewList: []string{"x"}, NewPart: &part{A: "x", B: "default"}},
			want:    app{NewText: "y", NewFlag: new(false), NewList: []string{}, NewPart: &part{A: "y"}},
			changes: `~ newFlag: true -> false ~ newList: ["x"] -> [] ~ newPart.a: "x" -> "y" + newText: "y"`, warnings: 1,
		},
		"a new false may not be echoed": {want: app{NewFlag: new(false)}},
	} {
		t.Run(name, func(t *testing.T) {
			result := diff.Compare(rules, c.live, c.want)
			assert.Equal(t, c.changes, lines(result.Changes))
			assert.Len(t, result.Warnings, c.warnings)
		})
	}
}

func TestCreationListsWhatIsGiven(t *testing.T) {
	changes := diff.Creation(rules, app{Image: "a", Probe: &probe{Enable: true}, Ports: []port{{Number: 80}}})
	assert.Equal(t, `+ image: "a" + ports[80] + probe.enable: true`, lines(changes))
}

func TestMerge(t *testing.T) {
	live := func() app {
		return app{
			Image: "a", Limit: new(1), Args: []string{"x"}, NewText: "server's", Env: []variable{{"A", "x"}},
			Ports:   []port{{1, 5, "first"}, {1, 6, "second"}, {2, 7, "third"}},
			Probe:   &probe{Enable: true, Interval: new(10), Path: "/", NewSize: 3},
			Rollout: &probe{Interval: new(10), Path: "/"},
		}
	}
	for name, c := range map[string]struct {
		want, patch app
		changes     string
	}{
		"unset is left alone": {},
		"equal is not sent":   {want: app{Image: "a", Ports: []port{{2, 7, ""}, {1, 6, ""}, {1, 5, ""}}}},
		"zero is sent":        {want: app{Image: "a", Limit: new(0)}, patch: app{Limit: new(0)}, changes: "~ limit: 1 -> 0"},
		"empty clears":        {want: app{Args: []string{}}, patch: app{Args: []string{}}, changes: `- args: ["x"]`},
		"a struct keeps its other members, but a plain bool counts": {
			want:    app{Probe: &probe{Path: "/up"}},
			patch:   app{Probe: &probe{Interval: new(10), Path: "/up", NewSize: 3}},
			changes: `~ probe.enable: true -> false ~ probe.path: "/" -> "/up"`,
		},
		"what the server keeps is not repeated": {
			want: app{Rollout: &probe{Path: "/up"}}, patch: app{Rollout: &probe{Path: "/up"}},
			changes: `~ rollout.path: "/" -> "/up"`,
		},
		"but are otherwise whole": {
			want: app{Env: []variable{{Name: "A"}}}, patch: app{Env: []variable{{Name: "A"}}}, changes: "~ env[A]: (sensitive)",
		},
		"items keep what the server chose": {
			want:    app{Ports: []port{{1, 9, ""}, {1, 5, ""}}},
			patch:   app{Ports: []port{{1, 9, "second"}, {1, 5, "first"}}},
			changes: "~ ports[1].host: 6 -> 9 - ports[2]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			was := live()
			update := diff.Merge(rules, was, c.want)
			assert.Equal(t, c.changes, lines(update.Changes))
			assert.Equal(t, c.patch, update.Patch)
			assert.Equal(t, update.Changes, diff.Compare(rules, was, update.Merged).Changes)
			assert.Equal(t, live(), was)
		})
	}
}

func TestSecrets(t *testing.T) {
	assert.Equal(t, []string{"x"}, diff.Secrets(rules, app{Image: "a", Env: []variable{{"A", "x"}}}))
}

func TestLabels(t *testing.T) {
	live := map[string]string{"theirs": "1", "old": "2", "mine": "3"}
	merged, changes := diff.Labels("labels", live, map[string]string{"mine": "4", "new": ""}, []string{"old", "absent"})
	assert.Equal(t, map[string]string{"theirs": "1", "mine": "4", "new": ""}, merged)
	assert.Equal(t, "~ labels[mine]: 3 -> 4 + labels[new] - labels[old]: 2", lines(changes))
	assert.Len(t, live, 3)
}
