package auth

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestMemoForgets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, asked := newMemo[int](2, time.Minute), 0
		get := func(key string) int {
			answer, err := m.get(t.Context(), key, func(context.Context) (int, error) { asked++; return asked, nil })
			assert.NoError(t, err)
			return answer
		}
		_, err := m.get(t.Context(), "a", func(context.Context) (int, error) { return 9, errors.New("down") })
		assert.Error(t, err)
		assert.Equal(t, []int{1, 1, 2, 3, 4}, []int{get("a"), get("a"), get("b"), get("c"), get("a")}, "errors, and the least recently used")
		time.Sleep(time.Minute - time.Second)
		assert.Equal(t, 4, get("a"))
		time.Sleep(2 * time.Second)
		assert.Equal(t, 5, get("a"), "use does not prolong an answer")
	})
}

func TestMemoOutlivesTheFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, asked := newMemo[int](1, time.Minute), 0
		slow := func(ctx context.Context) (int, error) {
			asked++
			time.Sleep(2 * time.Second)
			return asked, ctx.Err()
		}
		hasty, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := m.get(hasty, "a", slow)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		answer, err := m.get(t.Context(), "a", slow)
		assert.NoError(t, err)
		assert.Equal(t, 1, answer)
	})
}
