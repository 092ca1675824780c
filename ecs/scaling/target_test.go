package scaling_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/ecs/scaling"
)

const (
	readTarget   = "DescribeScalableTargets"
	readPolicies = "DescribeScalingPolicies"
	readActions  = "DescribeScheduledActions"
	readTags     = "ListTagsForResource"
	register     = "RegisterScalableTarget"

	everything = "initialMin: 2, max: 10, tags: {team: a}, policies: [" + cpu + ", " + burst + "], actions: [" + morning + "]"
)

func TestRequests(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		for _, c := range []struct {
			settings string
			want     []string
		}{
			{everything, []string{readTarget, register, "PutScalingPolicy", "PutScalingPolicy", "PutScheduledAction", readTarget}},
			{everything, []string{readTarget, readTags, readPolicies, readActions}},
			{"min: 2, max: 10", []string{readTarget}},
			{"max: 12", []string{readTarget, readActions, register}},
			{"suspended: {dynamicScalingInSuspended: true}", []string{readTarget, register}},
			{"policies: [" + strings.Replace(cpu, "60", "70", 1) + ", " + burst + "]", []string{readTarget, readPolicies, "PutScalingPolicy"}},
			{"tags: {team: b}", []string{readTarget, readTags, "TagResource"}},
		} {
			assert.Equal(t, c.want, f.requests(func() { f.apply(c.settings) }), c.settings)
		}
		assert.Equal(t, []string{readTarget, readPolicies, readActions, readTags}, f.requests(func() { f.export() }))
		assert.Equal(t, []string{readTarget, readPolicies, readActions, "DeregisterScalableTarget", readTarget}, f.requests(func() { f.remove() }))
		assert.Equal(t, []string{readTarget}, f.requests(func() { f.remove() }))
	})
}

func TestBounds(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		created := f.ensure("cluster: 'arn:aws:ecs:us-east-1:123456789012:cluster/default', min: 2, max: 10")
		assert.Equal(t, "ecs scalable target default/web", created.Resource)
		assert.Contains(t, created.ARN, ":scalable-target/")
		assert.Equal(t, []string{"+ max: 10", "+ min: 2"}, changes(created))
		assert.Equal(t, []string{"AWS moves the service's desired count into the bounds, 2 to 10, if it is outside them"}, created.Warnings)
		assert.Equal(t, 2, f.desiredCount())

		f.refuses("min: 11", ensure.ErrRefused, "min would be 11 and max 10")
		assert.Equal(t, []string{"~ max: 10 -> 0", "~ min: 2 -> 0"}, changes(f.ensure("min: 0, max: 0")))
		assert.Zero(t, f.desiredCount())
		assert.Empty(t, f.ensure("min: 0").Warnings, "nothing is registered, so nothing moves")
	})
}

func TestInitialBoundsOnlyCreate(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		assert.Equal(t, []string{"+ max: 0", "+ min: 0"}, changes(f.ensure("initialMin: 0, initialMax: 0")))
		f.setBounds(4, 8)
		assert.False(t, f.ensure("initialMin: 0, initialMax: 0").Changed())
		assert.Equal(t, []string{"~ max: 8 -> 9"}, changes(f.ensure("initialMin: 0, max: 9")))
	})
}

func TestAnUpdateSendsOnlyWhatDiffers(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		f.ensure("min: 1, max: 4, suspended: {dynamicScalingInSuspended: true}")
		f.before(register, func() { f.setBounds(3, 6) })
		result := f.apply("min: 1, max: 4, suspended: {scheduledScalingSuspended: true}")
		assert.Equal(t, []string{"~ suspended.scheduledScalingSuspended: false -> true"}, changes(result))
		assert.Len(t, result.Warnings, 1, "this registration can move the desired count too")
		assert.Equal(t, web(t, `cluster: default, min: 3, max: 6, policies: [], actions: [],
			suspended: {dynamicScalingInSuspended: true, dynamicScalingOutSuspended: false, scheduledScalingSuspended: true}`), f.export())
	})
}

func TestAMissingTargetNeedsBothBounds(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		const settings = "max: 4, tags: {team: a}, actions: [" + morning + "]"
		f.refuses(settings, ensure.ErrNotFound, "ecs scalable target default/web", "InitialMin")
		plan, _ := scaling.Ensure(t.Context(), f.client, web(t, settings), dryRun)
		assert.Len(t, plan.Changes, 4, plan.Diff())
	})
}

func TestTags(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		assert.Contains(t, changes(f.ensure("min: 1, max: 4, tags: {team: a, old: a, theirs: a}")), `+ tags[team]: "a"`)
		assert.Equal(t, []string{`- tags[old]: "a"`, `~ tags[team]: "a" -> "b"`},
			changes(f.ensure("min: 1, max: 4, tags: {team: b, theirs: a}, removeTags: [old, absent]")))
		assert.Equal(t, map[string]string{"team": "b", "theirs": "a"}, f.export().Tags)

		f.refuses("tags: {"+numbered(49, "t%d: a")+"}", ensure.ErrRefused, "there would be 51")

		f.answer(readTags, `{"Tags": {"aws:cloudformation:stack-name": "web"}}`)
		assert.Nil(t, f.export().Tags, "a reserved tag would make the export invalid")

		f.answer(readTarget, `{"ScalableTargets": [{"MinCapacity": 1, "MaxCapacity": 4}]}`)
		f.refuses("tags: {team: b}", ensure.ErrRefused, "no ARN")
		assert.Nil(t, f.export().Tags)
	})
}

func TestRemoveListsWhatGoesWithTheTarget(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		created := f.ensure("min: 2, max: 10, policies: [" + cpu + ", " + ahead + "], actions: [" + morning + "]")
		removed := f.remove()
		assert.Equal(t, []string{"- max: 10", "- min: 2", "- policies[ahead]", "- policies[cpu]", "- actions[morning]"}, changes(removed))
		assert.Equal(t, created.ARN, removed.ARN)
		assert.Empty(t, removed.Warnings, "the alarms of target tracking go too")
		assert.Equal(t, 2, f.desiredCount())
	})
}

func TestExport(t *testing.T) {
	withService(t, func(t *testing.T, f *fixture) {
		_, err := scaling.Export(t.Context(), f.client, "", "web")
		requireKind(t, err, ensure.ErrNotFound, "ecs scalable target default/web")

		f.ensure(everything)
		want := web(t, `cluster: default, initialMin: 2, max: 10, tags: {team: a}, policies: [`+burst+", "+cpu+"], actions: ["+morning+`],
			suspended: {dynamicScalingInSuspended: false, dynamicScalingOutSuspended: false, scheduledScalingSuspended: false}`)
		assert.Equal(t, want, f.export(), "the action rewrites the minimum, so the export does not enforce it")

		f.ensure("actions: [{name: night, schedule: rate(1 day), max: 3}]")
		exported := f.export()
		assert.Equal(t, []*int{new(2), nil, nil, new(10)}, []*int{exported.Min, exported.Max, exported.InitialMin, exported.InitialMax})
	})
}

// numbered joins count items, each with its number in the format.
func numbered(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func TestANilClientIsInvalid(t *testing.T) {
	_, ensureErr := scaling.Ensure(t.Context(), nil, scaling.Spec{}, nil)
	_, removeErr := scaling.Remove(t.Context(), nil, scaling.Removal{}, nil)
	_, exportErr := scaling.Export(t.Context(), nil, "", "")
	for _, err := range []error{ensureErr, removeErr, exportErr} {
		requireKind(t, err, ensure.ErrInvalid, "client", "service")
	}
	require.NoError(t, removeWeb.Validate())
}
