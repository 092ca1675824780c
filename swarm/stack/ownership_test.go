package stack_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure"
	"github.com/ensure/ensure/swarm"
	"github.com/ensure/ensure/swarm/stack"
)

func TestObjectsOfOthersAreNotTakenOver(t *testing.T) {
	everywhere(t, 1, func(t *testing.T, m *manager) {
		must(swarm.EnsureSecret(t.Context(), m.client, swarm.SecretSpec{Name: "shop_password", Data: ensure.NewSecret("hunter2"), FingerprintKey: fingerprintKey}, nil))
		must(swarm.EnsureConfig(t.Context(), m.client, swarm.ConfigSpec{Name: "page", Data: []byte("one"), Labels: map[string]string{"com.docker.stack.namespace": "blog"}}, nil))
		must(swarm.EnsureService(t.Context(), m.client, swarm.ServiceSpec{Name: "Shop_Zed", Image: image, Replicas: new(0)}, nil))

		m.refused(shop().load(t), ensure.ErrRefused, "secrets[shop_password]: exists, and is not part of this stack; mark it external")
		external := shop().with("{file: password.txt}", "{name: shop_password, external: true}")
		m.refused(external.with("{file: page.txt}", "{name: page, file: page.txt}").load(t), ensure.ErrRefused, "configs[page]: exists, and is not part")
		m.refused(external.with("  web:", "  zed:").load(t), ensure.ErrRefused, "differs only in case from the service Shop_Zed")
	})
}

func TestExternalObjectWithTheStacksLabelIsAWarning(t *testing.T) {
	t.Parallel()
	onFake(t, func(t *testing.T, m *manager) {
		m.once(shop().load(t), ensure.Created)
		result := m.once(shop().with("{file: password.txt}", "{name: shop_password, external: true}").load(t), ensure.Unchanged)
		assert.Contains(t, result.Warnings, "secrets[shop_password]: is external, but has the stack's label, so Remove would delete it")
	})
}

func TestPruneSparesAnObjectThatHasTakenAName(t *testing.T) {
	t.Parallel()
	onFake(t, func(t *testing.T, m *manager) {
		m.once(shop().load(t), ensure.Created)
		spec := files{"stack.yml": quick + "services: {web: *app}"}.load(t)
		spec.Prune = true
		var first sync.Once
		must(stack.Ensure(t.Context(), m.client, spec, &ensure.Options{OnEvent: func(event ensure.Event) {
			if event.Kind == ensure.EventWrote {
				first.Do(func() {
					must(swarm.RemoveService(t.Context(), m.client, swarm.ServiceRemoval{Name: "shop_db", Force: true}, nil))
					must(swarm.EnsureService(t.Context(), m.client, swarm.ServiceSpec{Name: "shop_db", Image: image}, nil))
				})
			}
		}}))
		assert.Equal(t, "shop_db shop_web shop_default", m.names())
	})
}
