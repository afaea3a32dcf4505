package planted

import (
	"syscall"
	"testing"
	"time"
)

// The collector keeps freed memory, so these tests take theirs from the kernel.
func hold(mib int) {
	flags := syscall.MAP_PRIVATE | syscall.MAP_ANON | syscall.MAP_POPULATE
	memory, _ := syscall.Mmap(-1, 0, mib<<20, syscall.PROT_READ|syscall.PROT_WRITE, flags)
	time.Sleep(150 * time.Millisecond)
	syscall.Munmap(memory)
}

func TestLarge(t *testing.T) { hold(300) }
func TestSmall(t *testing.T) { hold(40) }
func TestTable(t *testing.T) {
	t.Run("first", func(t *testing.T) { hold(120) })
	t.Run("second", func(t *testing.T) { hold(60) })
}
func TestLeft(t *testing.T)  { t.Parallel(); hold(50) }
func TestRight(t *testing.T) { t.Parallel(); hold(50) }
