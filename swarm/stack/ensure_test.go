package stack_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/batch"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
	"github.com/ensure/ensure/swarm/swarmtest"
)

func TestLifeOfAStackWithRunningTasks(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, m *manager) {
		f := shop()
		m.twice(f.load(t), ensure.Created)
		assert.Equal(t, "shop_db shop_web shop_password shop_page shop_back shop_default", m.names())
		require.Len(t, m.running("shop_web"), 3)

		f = f.with("    hostname: front\n", "")
		assert.Equal(t, []ensure.Change{{Path: "services[shop_web].hostname", Action: ensure.Removed, Before: "front"}}, m.twice(f.load(t), ensure.Updated).Changes)

		db, web := m.running("shop_db"), m.running("shop_web")
		f["page.txt"] = "two"
		result := m.twice(f.load(t), ensure.Updated)
		assert.Contains(t, result.Diff(), `~ services[shop_web].configs[page].name: "shop_page" -> "shop_page-v1"`+"\n    ! shop_web: this restarts every task")
		assert.Equal(t, []string{"shop_web"}, result.Restarted)
		assert.Equal(t, db, m.running("shop_db"))
		assert.Len(t, m.running("shop_web"), 3)
		assert.NotContains(t, m.running("shop_web"), web[0])

		broken := f.with("    networks: [back]\n", "    networks: [back]\n    image: "+absentImage+"\n").load(t)
		broken.Prune = true
		result, err := stack.Ensure(t.Context(), m.client, broken, nil)
		rollout, ok := errors.AsType[*ensure.RolloutError](err)
		require.True(t, ok, "%v", err)
		assert.Contains(t, rollout.Reason, "rolled back")
		assert.Contains(t, strings.Join(rollout.StopReasons, " "), "absent")
		assert.Equal(t, []string{"shop_db"}, result.Failed)
		assert.Contains(t, m.names(), " shop_page ", "a failure prunes nothing")

		spec := f.load(t)
		spec.Prune = true
		assert.Equal(t, []string{"configs[shop_page]"}, paths(m.twice(spec, ensure.Updated)))

		_, err = stack.Remove(t.Context(), m.client, stack.Removal{Name: "shop"}, nil)
		require.ErrorIs(t, err, ensure.ErrRefused)
		assert.Equal(t, ensure.Removed, must(stack.Remove(t.Context(), m.client, stack.Removal{Name: "shop", Force: true}, nil)).Action)
		assert.Empty(t, m.names())
		m.once(spec, ensure.Created)
	})
}

func many(services int) files {
	var text strings.Builder
	text.WriteString("secrets: {key: {file: key}}\nconfigs: {conf: {file: key}}\nservices:\n")
	for i := range services {
		fmt.Fprintf(&text, "  s%d: {image: %q, secrets: [key], configs: [conf], deploy: {replicas: 0, endpoint_mode: dnsrr}, depends_on: [%s]}\n",
			i, image, map[bool]string{true: "s0"}[i > 0 && i%10 == 0])
	}
	return files{"stack.yml": text.String(), "key": "a"}
}

func TestUnchangedStackCostsFiveRequests(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, m *manager) {
		for _, services := range []int{100, 1000} {
			spec := many(services).load(t)
			spec.NoWait = true
			must(stack.Ensure(t.Context(), m.client, spec, nil))
			spec.Prune = true
			unchanged := func() { assert.False(t, must(stack.Ensure(t.Context(), m.client, spec, nil)).Changed()) }
			assert.Equal(t, []string{"GET /services", "GET /networks", "GET /secrets", "GET /configs"}, m.sent(unchanged))
			spec.NoWait = false
			assert.Equal(t, []string{"GET /services", "GET /networks", "GET /secrets", "GET /configs", "GET /tasks"}, m.sent(unchanged))
		}
	})
}

func TestWaitsShareTheirPolls(t *testing.T) {
	onFake(t, func(t *testing.T, m *manager) {
		must(swarm.EnsureNode(t.Context(), m.client, swarm.NodeSpec{Node: "node-1", Availability: swarm.AvailabilityPause}, nil))
		spec := many(200).load(t)
		for i := range spec.Services {
			spec.Services[i].Replicas = new(1)
		}
		spec.DependsOn, spec.Timeout = nil, 10*time.Second
		var result stack.Result
		var err error
		sent := m.sent(func() { result, err = stack.Ensure(t.Context(), m.client, spec, nil) })
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Len(t, result.Failed, 200)
		assert.Contains(t, err.Error(), "and 175 more")
		polls := len(slices.DeleteFunc(sent, func(request string) bool { return request != "GET /tasks" }))
		assert.True(t, polls >= 10 && polls <= 40, "%d polls, where there may be four a second", polls)
	})
}

func TestServicesStartInTheOrderOfDependsOn(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, m *manager) {
		f := files{"stack.yml": quick + `
services:
  a-web: {<<: *app, depends_on: {b-migrate: {condition: service_completed_successfully}}}
  b-migrate: {image: "` + image + `", command: exit 0, depends_on: [c-db], deploy: {mode: replicated-job, restart_policy: {condition: none}}}
  c-db: *app
`}
		var order []string
		_, err := stack.Ensure(t.Context(), m.client, f.load(t), &ensure.Options{OnEvent: func(event ensure.Event) {
			if name, isService := strings.CutPrefix(fmt.Sprint(paths(stack.Result{Report: ensure.Report{Changes: event.Changes}})), "[services[shop_"); isService {
				if order = append(order, name[:1]); name[0] != 'c' {
					assert.Len(t, m.running("shop_c-db"), 1)
				}
			}
		}})
		require.NoError(t, err)
		assert.Equal(t, []string{"c", "b", "a"}, order)
		m.once(f.load(t), ensure.Unchanged) // so the job does not run again

		result, err := stack.Ensure(t.Context(), m.client, f.with(`b-migrate: {image: "`+image, `b-migrate: {image: "`+absentImage).
			with("a-web: {", "a-web: {hostname: new, ").load(t), nil)
		require.ErrorIs(t, err, ensure.ErrRolloutFailed)
		assert.NotContains(t, result.Diff(), "a-web")
	})
}

func TestWholePlanIsCheckedBeforeAnyWrite(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, m *manager) {
		f := files{"a": "a", "stack.yml": `
services:
  a: {image: app, deploy: {replicas: 0}, ports: ["8080:80"]}
  z: {image: app, deploy: {replicas: 0}, ports: ["8081:80"]}
networks: {default: {attachable: false}}
`}
		m.once(f.load(t), ensure.Created)
		must(swarm.EnsureService(t.Context(), m.client, swarm.ServiceSpec{Name: "shop_other", Image: "app", Replicas: new(0), Ports: []swarm.Port{{Target: 80, Published: 9090}}}, nil))
		f = f.with("a: {image: app", "a: {image: new")

		m.refused(f.with("z: {image: app, deploy: {replicas: 0}", "z: {image: app, deploy: {mode: global}").load(t), ensure.ErrImmutable, "swarm service shop_z: immutable: mode")
		m.refused(f.with("attachable: false", "attachable: true").load(t), ensure.ErrImmutable, "attachable: is false and cannot become true")
		m.refused(f.with("z: {", "other: {").with("8081", "8082").load(t), ensure.ErrRefused, "services[shop_other]: exists, and is not part of this stack")
		m.refused(f.with("8081", "9090").load(t), ensure.ErrRefused, "9090/tcp is published by the service shop_other")
		m.refused(f.with("z: {", "renamed: {").load(t), ensure.ErrRefused, "8081/tcp is published by the service shop_z")
		m.refused(f.with("8080", "X").with("8081", "8080").with("X", "8081").load(t), ensure.ErrRefused, "change hands")

		external := f.with("z: {", "z: {secrets: [key], networks: [net], ").with("networks: {", "secrets: {key: {external: true}}\nnetworks: {net: {external: true}, ").load(t)
		m.refused(external, ensure.ErrNotFound, "swarm secret key")
		plan, _ := stack.Ensure(t.Context(), m.client, external, dryRun)
		must(swarm.EnsureSecret(t.Context(), m.client, swarm.SecretSpec{Name: "key", Data: ensure.NewSecret("a"), FingerprintKey: fingerprintKey}, nil))
		must(swarm.EnsureNetwork(t.Context(), m.client, swarm.NetworkSpec{Name: "net"}, nil))
		assert.Equal(t, plan.Changes, m.twice(external, ensure.Updated).Changes)

		m.twice(f.with("8081", "8082").with("8080", "8081").load(t), ensure.Updated) // z gives up the port that a takes
		must(stack.Remove(t.Context(), m.client, stack.Removal{Name: "shop"}, nil))
		assert.Equal(t, "shop_other key net", m.names())
	})
}

func TestPrune(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, m *manager) {
		m.once(shop().load(t), ensure.Created)
		guest := swarm.ServiceSpec{Name: "guest", Image: image, Replicas: new(0), Networks: []swarm.Attachment{{Name: "shop_back"}}}
		must(swarm.EnsureService(t.Context(), m.client, guest, nil))
		before := m.writes()
		_, err := stack.Remove(t.Context(), m.client, stack.Removal{Name: "shop", Force: true}, nil)
		require.ErrorContains(t, err, "swarm network shop_back: refused: it is in use by service guest")
		require.Equal(t, before, m.writes())

		spec := files{"stack.yml": quick + "services: {web: *app}"}.load(t)
		spec.Prune, spec.NoWait = true, true
		result := m.once(spec, ensure.Updated)
		assert.Equal(t, []string{"services[shop_db].id", "secrets[shop_password]"}, paths(result)[len(result.Changes)-2:])
		assert.Contains(t, result.Diff(), "configs[shop_page]: stays, since tasks may use it")

		spec.NoWait = false // the update may still be going on
		assert.Contains(t, m.twice(spec, ensure.Updated).Diff(), "shop_back: is not pruned: swarm network shop_back: refused: it is in use by service guest")
		must(swarm.RemoveService(t.Context(), m.client, swarm.ServiceRemoval{Name: "guest"}, nil))
		m.twice(spec, ensure.Updated)
		assert.Equal(t, "shop_web shop_default", m.names())

		spec.Services = nil
		m.refused(spec, ensure.ErrInvalid, "prune: would remove every service")
	})
}

func TestSecretOfTheDockerCommandIsKeptUntilItIsTakenOver(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, m *manager) {
		made := httptest.NewRequest(http.MethodPost, "/secrets/create",
			strings.NewReader(`{"Name": "shop_password", "Data": "b2xk", "Labels": {"com.docker.stack.namespace": "shop"}}`))
		made.Header.Set("Content-Type", "application/json")
		m.daemon.ServeHTTP(httptest.NewRecorder(), made)

		f := shop()
		spec := f.load(t)
		spec.Prune = true
		assert.Regexp(t, `! shop_password: the secret's content cannot be known.*TakeOverSecrets`, m.twice(spec, ensure.Created).Diff())
		spec.TakeOverSecrets = true
		assert.Equal(t, []string{"shop_db"}, m.twice(spec, ensure.Updated).Restarted)
		assert.Contains(t, m.names(), "shop_web shop_password-v1 shop_page")

		f["password.txt"] = "hunter3"
		result := m.twice(f.load(t), ensure.Updated)
		assert.Equal(t, []string{"shop_db: this restarts every task"}, result.Warnings)
		assert.Equal(t, []swarm.File{{Name: "shop_password-v2", Target: "password"}}, must(swarm.ExportService(t.Context(), m.client, "shop_db")).Secrets)
	})
}

func TestCrashingServiceEndsTheWait(t *testing.T) {
	onFake(t, func(t *testing.T, m *manager) {
		spec := files{"stack.yml": "services: {web: {image: '" + absentImage + "'}}"}.load(t)
		spec.MaxCrashes = 3
		result, err := stack.Ensure(t.Context(), m.client, spec, nil)
		require.ErrorIs(t, err, ensure.ErrRolloutFailed)
		assert.Equal(t, []string{"shop_web"}, result.Failed)
	})
}

func TestStackInABatchThatCreatesTheSwarm(t *testing.T) {
	server := swarmtest.NewServer()
	defer server.Close()
	client, spec := server.Client(), shop().load(t)
	alone, err := stack.Ensure(t.Context(), client, spec, dryRun)
	require.ErrorIs(t, err, ensure.ErrNotFound)
	_, err = stack.Remove(t.Context(), client, stack.Removal{Name: "shop"}, nil)
	require.ErrorIs(t, err, ensure.ErrRefused)

	calls := []batch.Call{batch.New("swarm", swarm.EnsureCluster, client, swarm.ClusterSpec{}), batch.New("shop", stack.Ensure, client, spec).After("swarm")}
	plan := must(batch.Run(t.Context(), calls, &batch.Options{DryRun: true, ReviewKey: fingerprintKey}))
	spec.Secrets = []swarm.SecretSpec{{Name: "shop_password", Data: ensure.NewSecret("hunter3")}}
	_, err = batch.Run(t.Context(), []batch.Call{calls[0], batch.New("shop", stack.Ensure, client, spec).After("swarm")},
		&batch.Options{ReviewKey: fingerprintKey, Reviewed: plan.Fingerprint})
	require.ErrorIs(t, err, ensure.ErrRefused)

	applied := must(batch.Run(t.Context(), calls, &batch.Options{ReviewKey: fingerprintKey, Reviewed: plan.Fingerprint}))
	assert.Equal(t, applied.Outcomes[1].Report.Changes, plan.Outcomes[1].Report.Changes)
	assert.Equal(t, applied.Outcomes[1].Report.Changes, alone.Changes)
}

func TestEveryProblemOfASpecIsReported(t *testing.T) {
	service := swarm.ServiceSpec{Name: "a", Image: "app", Ports: []swarm.Port{{Target: 80, Published: 80}}}
	other := service
	other.Name = "A"
	_, err := stack.Ensure(t.Context(), nil, stack.Spec{
		Name: "a b", Services: []swarm.ServiceSpec{service, other}, DependsOn: map[string][]string{"a": {"A", "b"}, "A": {"a"}},
		Secrets: []swarm.SecretSpec{{Name: "key"}}, NoWait: true, Timeout: 5, MaxCrashes: -1,
	}, nil)
	invalid, ok := errors.AsType[*ensure.InvalidError](err)
	require.True(t, ok)
	var fields []string
	for _, problem := range invalid.Problems {
		fields = append(fields, problem.Field)
	}
	assert.Equal(t, strings.Fields("client name services[A] secrets[key].data dependsOn[a] dependsOn[A] services[A].ports noWait maxCrashes timeout"), fields)
}

func TestResultNamesThePresentVersions(t *testing.T) {
	t.Parallel()
	onFake(t, func(t *testing.T, m *manager) {
		m.once(shop().with("{file: page.txt}", "{file: page.txt, template_driver: golang}").load(t), ensure.Created)
		result := m.twice(shop().load(t), ensure.Updated)
		assert.Equal(t, map[string]string{"shop_password": "shop_password"}, result.Secrets)
		assert.Equal(t, map[string]string{"shop_page": "shop_page-v1"}, result.Configs, "without template_driver, the config is another")
	})
}

func TestFailuresSayWhatToDo(t *testing.T) {
	t.Parallel()
	onFake(t, func(t *testing.T, m *manager) {
		result, err := stack.Ensure(t.Context(), m.client, shop().with("{back: }", "{back: {external: true, name: a$UNSET}}").load(t), nil)
		require.ErrorIs(t, err, ensure.ErrNotFound)
		assert.Contains(t, result.Diff(), "starts a variable that is not set")

		m.fake.ScriptImage(image, "", 1)
		job := files{"stack.yml": "services: {migrate: {image: '" + image + "', deploy: {mode: replicated-job, restart_policy: {condition: none}}}}"}
		_, err = stack.Ensure(t.Context(), m.client, job.load(t), nil)
		require.ErrorContains(t, err, "run the job again with RestartService")
		m.fake.ScriptImage(image, "", 0)
		must(swarm.RestartService(t.Context(), m.client, swarm.ServiceRestart{Name: "shop_migrate"}, nil))
		m.once(job.load(t), ensure.Unchanged)
	})
}
