# The image `desktop`. hutch builds it on first use, with --allow @apt.
ARG BASE=base
FROM $BASE

# noVNC is only unpacked: its package depends on Node and OpenStack, which its pages do not use.
RUN export DEBIAN_FRONTEND=noninteractive \
 && apt-get update \
 && apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
        xvfb x11-utils x11-xserver-utils xdotool wmctrl scrot python3-pil x11vnc python3-websockify \
        xfce4-session xfwm4 xfdesktop4 xfce4-panel dbus-x11 xdg-utils libgtk-3-bin \
        xfce4-terminal mousepad firefox-esr p11-kit-modules fonts-dejavu-core librsvg2-common \
        bash ca-certificates curl net-tools procps python3 \
 && cd /tmp && apt-get download novnc && dpkg-deb --extract novnc_*.deb / \
 && printf '{"version": "%s"}\n' "$(dpkg-deb --field novnc_*.deb Version)" \
        >/usr/share/novnc/package.json \
 && ln -s /usr/share/novnc /opt/noVNC \
 && rm novnc_*.deb \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/*

# One panel with the three applications, a plain background, and no effects to encode.
RUN <<'END'
set -e
cd /etc/xdg/xfce4/xfconf/xfce-perchannel-xml
sed -i 's/"Tango"/"Adwaita"/; s/"Xfce"/"Adwaita"/; s/\("CursorBlink".*\)"true"/\1"false"/' xsettings.xml
cat >xfwm4.xml <<'XML'
<channel name="xfwm4" version="1.0">
  <property name="general" type="empty">
    <property name="use_compositing" type="bool" value="false"/>
    <property name="workspace_count" type="int" value="1"/>
    <property name="easy_click" type="string" value="None"/>
  </property>
</channel>
XML
cat >xfce4-desktop.xml <<'XML'
<channel name="xfce4-desktop" version="1.0">
  <property name="desktop-icons" type="empty"><property name="style" type="int" value="0"/></property>
  <property name="backdrop" type="empty"><property name="screen0" type="empty">
    <property name="monitorscreen" type="empty"><property name="workspace0" type="empty">
      <property name="image-style" type="int" value="0"/>
      <property name="color-style" type="int" value="0"/>
      <property name="rgba1" type="array">
        <value type="double" value="0.2"/><value type="double" value="0.3"/>
        <value type="double" value="0.4"/><value type="double" value="1"/>
      </property>
    </property></property>
  </property></property>
</channel>
XML
launcher() {
    echo "<property name='plugin-$1' type='string' value='launcher'>
      <property name='items' type='array'><value type='string' value='$2.desktop'/></property>
    </property>"
}
cat >xfce4-panel.xml <<XML
<channel name="xfce4-panel" version="1.0">
  <property name="configver" type="int" value="2"/>
  <property name="panels" type="array">
    <value type="int" value="1"/>
    <property name="panel-1" type="empty">
      <property name="position" type="string" value="p=6;x=0;y=0"/>
      <property name="position-locked" type="bool" value="true"/>
      <property name="length" type="uint" value="100"/>
      <property name="size" type="uint" value="32"/>
      <property name="plugin-ids" type="array">
        $(printf '<value type="int" value="%s"/>' 1 2 3 4 5)
      </property>
    </property>
  </property>
  <property name="plugins" type="empty">
    $(launcher 1 firefox; launcher 2 xfce4-terminal; launcher 3 mousepad)
    <property name="plugin-4" type="string" value="separator"/>
    <property name="plugin-5" type="string" value="tasklist"/>
  </property>
</channel>
XML
cd /usr/share/applications
mv firefox-esr.desktop firefox.desktop
mv org.xfce.mousepad.desktop mousepad.desktop
printf '%s\n' '[Default Applications]' text/plain=mousepad.desktop text/html=firefox.desktop \
    application/pdf=firefox.desktop image/png=firefox.desktop image/jpeg=firefox.desktop \
    x-scheme-handler/http=firefox.desktop x-scheme-handler/https=firefox.desktop >/etc/xdg/mimeapps.list
printf '%s\n' WebBrowser=firefox TerminalEmulator=xfce4-terminal >/etc/xdg/xfce4/helpers.rc
END

# Firefox trusts the system's authorities, and so the door's. It opens with no tour or question.
RUN <<'END'
set -e
ln -s /usr/lib/*/pkcs11/p11-kit-trust.so /usr/lib/firefox-esr/libnssckbi.so
mkdir -p /etc/firefox/policies
cat >/etc/firefox/policies/policies.json <<'JSON'
{"policies": {
  "CaptivePortal": false, "NetworkPrediction": false, "SearchSuggestEnabled": false,
  "DisableAppUpdate": true, "DisableSystemAddonUpdate": true, "ExtensionUpdate": false,
  "DisableFirefoxAccounts": true, "DisableFirefoxStudies": true, "DisableTelemetry": true,
  "DNSOverHTTPS": {"Enabled": false}, "DontCheckDefaultBrowser": true, "OfferToSaveLogins": false,
  "Homepage": {"StartPage": "none"}, "NewTabPage": false, "NoDefaultBookmarks": true,
  "OverrideFirstRunPage": "", "OverridePostUpdatePage": "", "SkipTermsOfUse": true,
  "FirefoxHome": {"TopSites": false, "SponsoredTopSites": false, "SponsoredStories": false},
  "UserMessaging": {"SkipOnboarding": true, "FeatureRecommendations": false,
                    "ExtensionRecommendations": false}
}}
JSON
cat >/etc/firefox-esr/hutch.js <<'JS'
pref("security.sandbox.warn_unprivileged_namespaces", false);
pref("browser.sessionstore.resume_from_crash", false);
pref("network.connectivity-service.enabled", false);
pref("app.normandy.enabled", false);
pref("browser.region.network.url", "");
pref("browser.fixup.alternate.enabled", false);
pref("dom.push.connection.enabled", false);
JS
END

ENV DISPLAY=:0 XDG_CURRENT_DESKTOP=XFCE NO_AT_BRIDGE=1
USER 1000
CMD ["bash"]
