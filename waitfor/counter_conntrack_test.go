package waitfor

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichFlowsAreNew(t *testing.T) {
	ended, halfClosed := flow{id: 1, state: Close}, flow{id: 2, state: CloseWait}
	earlier := flowTable{ended: 7, halfClosed: 30}
	for name, c := range map[string]struct {
		later flowTable
		isNew bool
	}{
		"time passes":                    {flowTable{ended: 6, halfClosed: 30}, false},
		"a flow expires":                 {flowTable{halfClosed: 30}, false},
		"a server goes on responding":    {flowTable{ended: 7, halfClosed: 59}, false},
		"a connection has come and gone": {flowTable{ended: 7, {id: 3, state: Close}: 9}, true},
		"a client has reused its port":   {flowTable{ended: 9}, true},
	} {
		assert.Equal(t, c.isNew, c.later.hasNewSince(earlier), name)
	}
}
