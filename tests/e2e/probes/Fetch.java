import java.net.URI;

/** Prints the body at a URL. */
public class Fetch {
    public static void main(String[] args) throws Exception {
        URI.create(args[0]).toURL().openStream().transferTo(System.out);
        System.out.flush();
    }
}
