import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Leaks about 120 MiB in the way that its argument names, and makes garbage all the while. */
public class Leak {
    static final List<Object> kept = new ArrayList<>();
    static volatile Object garbage;

    static int descend(int depth, long a, long b, long c) throws InterruptedException {
        if (depth == 0) Thread.sleep(1_000_000);
        return descend(depth - 1, b, c, a) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        sun.misc.Unsafe unsafe = (sun.misc.Unsafe) field.get(null);
        for (int round = 0; round < 60; round++) {
            for (int i = 0; i < 200; i++) garbage = new byte[16 << 10];
            switch (arguments[0]) {
                case "heap" -> {
                    for (int i = 0; i < 128; i++) kept.add(new byte[16 << 10]);
                }
                case "direct" -> kept.add(ByteBuffer.allocateDirect(2 << 20));
                case "malloc" -> {
                    for (int i = 0; i < 512; i++) unsafe.setMemory(unsafe.allocateMemory(4096), 4096, (byte) 1);
                }
                case "threads" -> {
                    for (int i = 0; i < 10; i++) {
                        Thread thread = new Thread(() -> {
                            try {
                                descend(500, 1, 2, 3);
                            } catch (InterruptedException ended) {
                            }
                        });
                        thread.setDaemon(true);
                        thread.start();
                    }
                }
            }
            Thread.sleep(70);
        }
    }
}
