package fakeclock_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/ensure/ensure/internal/fakeclock"
)

func TestActive(t *testing.T) {
	assert.False(t, fakeclock.Active())
	synctest.Test(t, func(t *testing.T) { assert.True(t, fakeclock.Active()) })
}
