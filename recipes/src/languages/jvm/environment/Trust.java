import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.InputStream;
import java.io.OutputStream;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;

/** Copies the certificates of a PEM file into a store that Java can read. */
public final class Trust {
  private Trust() {}

  public static void main(String[] paths) throws Exception {
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    try (InputStream from = new FileInputStream(paths[0]);
        OutputStream to = new FileOutputStream(paths[1])) {
      for (Certificate one : CertificateFactory.getInstance("X.509").generateCertificates(from)) {
        store.setCertificateEntry(String.valueOf(store.size()), one);
      }
      store.store(to, new char[0]);
    }
  }
}
