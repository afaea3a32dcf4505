import java.util.ArrayList;
import java.util.List;

/** Takes more of one thing until it is refused: `heap`, `native` memory or `threads`. */
public class Grow {
    public static void main(String[] arguments) throws Exception {
        List<Object> kept = new ArrayList<>();
        while (true) {
            switch (arguments[0]) {
                case "heap" -> kept.add(new byte[1 << 18]);
                case "native" -> kept.add(java.nio.ByteBuffer.allocateDirect(8 << 20));
                default -> {
                    Thread thread = new Thread(java.util.concurrent.locks.LockSupport::park);
                    thread.setDaemon(true);
                    thread.start();
                }
            }
            Thread.sleep(2);
        }
    }
}
