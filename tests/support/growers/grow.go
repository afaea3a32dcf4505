// Takes more of one thing until it is refused: `native` memory, `touched` memory or `threads`.
package main

import (
	"bytes"
	"os"
	"runtime"
	"time"
)

func main() {
	var kept [][]byte
	for {
		if os.Args[1] == "native" {
			kept = append(kept, make([]byte, 8<<20))
		} else if os.Args[1] == "touched" {
			kept = append(kept, bytes.Repeat([]byte{1}, 8<<20))
		} else {
			go func() {
				runtime.LockOSThread()
				time.Sleep(time.Hour)
			}()
		}
		time.Sleep(2 * time.Millisecond)
	}
}
