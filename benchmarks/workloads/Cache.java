/** Keeps 80 MiB of entries, and replaces each of them once. */
public class Cache {
    public static void main(String[] arguments) throws Exception {
        byte[][] entries = new byte[1280][];
        for (int i = 0; i < 2 * entries.length; i++) entries[i % entries.length] = new byte[64 << 10];
        Thread.sleep(500);
    }
}
